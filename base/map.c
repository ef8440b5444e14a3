#include "base/map.h"

#include "base/alloc.h"

struct map_slot *map_slot_from(const struct map *m, size_t at)
{
	while (at < m->cap && !m->slots[at].value)
		at++;
	return at < m->cap ? &m->slots[at] : NULL;
}

static void grow(struct map *m)
{
	struct map old = *m;

	m->cap = MAX(old.cap * 2, 16);
	m->slots = xcalloc(m->cap, sizeof(*m->slots));
	map_for_each (slot, &old)
		*map_find(m, slot->key) = *slot;
	free(old.slots);
}

void map_put(struct map *m, uint64_t key, uint64_t value)
{
	struct map_slot *slot;

	if (m->len * 2 >= m->cap)
		grow(m);
	slot = map_find(m, key);
	m->len += !slot->value;
	*slot = (struct map_slot){ .key = key, .value = value };
}

void *map_put_ptr(struct map *m, uint64_t key, const void *ptr)
{
	map_put(m, key, (uintptr_t)ptr);
	return (void *)ptr;
}

void *map_find_or_add(struct map *m, uint64_t key, size_t size)
{
	void *ptr = map_get_ptr(m, key);

	return ptr ? ptr : map_put_ptr(m, key, xcalloc(1, size));
}

void *map_remove(struct map *m, uint64_t key)
{
	size_t mask = m->cap - 1, hole;
	void *ptr = map_get_ptr(m, key);

	if (!ptr)
		return NULL;
	hole = map_find(m, key) - m->slots;
	/* Pull back every later key whose search would now stop at the hole. */
	for (size_t at = (hole + 1) & mask; m->slots[at].value; at = (at + 1) & mask) {
		if (((at - map_home(m, m->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			m->slots[hole] = m->slots[at];
			hole = at;
		}
	}
	m->slots[hole].value = 0;
	m->len--;
	return ptr;
}

void map_free(struct map *m)
{
	free(m->slots);
	*m = (struct map){ 0 };
}

void map_free_with(struct map *m, void (*release)(void *ptr))
{
	map_for_each (slot, m)
		release(slot->ptr);
	map_free(m);
}

void map_free_values(struct map *m)
{
	map_free_with(m, free);
}
