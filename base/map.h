/* A hash table from 64-bit keys to 64-bit values. All zeros is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	uint64_t value; /* 0 marks a free slot, so 0 cannot be stored */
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

/* 0 if @key is absent. */
static inline uint64_t map_get(const struct map *m, uint64_t key)
{
	return m->cap ? map_find(m, key)->value : 0;
}

void map_put(struct map *m, uint64_t key, uint64_t value);

/* For a map of pointers: the one under @key, or else a new one to @size zeroed bytes. */
void *map_find_or_add(struct map *m, uint64_t key, size_t size);
void map_remove(struct map *m, uint64_t key);
void map_free(struct map *m);

/* The same, for a map whose values are pointers from malloc(). */
void map_free_values(struct map *m);
