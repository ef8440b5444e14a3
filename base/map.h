/* A hash table from 64-bit keys to 64-bit numbers or to pointers. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	union { /* 0 marks a free slot, so neither 0 nor NULL can be stored */
		uint64_t value;
		void *ptr;
	};
};

struct map {
	struct map_slot *slots;
	size_t len, cap;
};

static inline size_t map_home(const struct map *m, uint64_t key)
{
	return (key * 0x9e3779b97f4a7c15ULL) >> (64 - __builtin_ctzll(m->cap));
}

static inline struct map_slot *map_find(const struct map *m, uint64_t key)
{
	size_t at = map_home(m, key);

	while (m->slots[at].value && m->slots[at].key != key)
		at = (at + 1) & (m->cap - 1);
	return &m->slots[at];
}

/* Returns the number under @key, or 0. */
static inline uint64_t map_get(const struct map *m, uint64_t key)
{
	return m->cap ? map_find(m, key)->value : 0;
}

/* Returns the pointer under @key, or NULL. */
static inline void *map_get_ptr(const struct map *m, uint64_t key)
{
	return m->cap ? map_find(m, key)->ptr : NULL;
}

void map_put(struct map *m, uint64_t key, uint64_t value);

/* Returns @ptr, which is now under @key. */
void *map_put_ptr(struct map *m, uint64_t key, const void *ptr);

/* Returns the pointer under @key. If there is none, it adds one to @size zeroed bytes. */
void *map_find_or_add(struct map *m, uint64_t key, size_t size);

/* Removes @key. Returns the pointer that was under it, or NULL. */
void *map_remove(struct map *m, uint64_t key);

/* Returns the first used slot from index @at on, or NULL. */
struct map_slot *map_slot_from(const struct map *m, size_t at);

/* Visits every used slot, in no particular order. The body may not add or remove keys. */
#define map_for_each(slot, m)                                                                      \
	for (struct map_slot * (slot) = map_slot_from(m, 0); (slot);                               \
	     (slot) = map_slot_from(m, (slot) - (m)->slots + 1))

/* Frees the table and leaves the map empty. */
void map_free(struct map *m);

/* Passes each pointer to @release, then calls map_free(). */
void map_free_with(struct map *m, void (*release)(void *ptr));

/* Passes each pointer to free(), then calls map_free(). */
void map_free_values(struct map *m);
