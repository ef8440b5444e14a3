#include "base/map.h"

#include "base/alloc.h"

static void grow(struct map *m)
{
	struct map old = *m;

	m->cap = MAX(old.cap * 2, 16);
	m->slots = xcalloc(m->cap, sizeof(*m->slots));
	for (size_t i = 0; i < old.cap; i++) {
		if (old.slots[i].value)
			*map_find(m, old.slots[i].key) = old.slots[i];
	}
	free(old.slots);
}

void map_put(struct map *m, uint64_t key, uint64_t value)
{
	struct map_slot *slot;

	if (m->len * 2 >= m->cap)
		grow(m);
	slot = map_find(m, key);
	m->len += !slot->value;
	*slot = (struct map_slot){ key, value };
}

void *map_find_or_add(struct map *m, uint64_t key, size_t size)
{
	void *object = (void *)map_get(m, key);

	if (!object) {
		object = xcalloc(1, size);
		map_put(m, key, (uintptr_t)object);
	}
	return object;
}

void map_remove(struct map *m, uint64_t key)
{
	size_t mask = m->cap - 1, hole;

	if (!map_get(m, key))
		return;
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
}

void map_free(struct map *m)
{
	free(m->slots);
	*m = (struct map){ 0 };
}

void map_free_values(struct map *m)
{
	for (size_t i = 0; i < m->cap; i++)
		free((void *)m->slots[i].value);
	map_free(m);
}
