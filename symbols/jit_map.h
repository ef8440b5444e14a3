/* The lines of a JIT's /tmp/perf-PID.map. They have no times, so two may claim the same address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

/* A zeroed map is empty. */
struct jit_map {
	ARRAY(struct jit_node) nodes; /* a red-black tree; node 0 stands for none */
	uint32_t root;
};

/* Adds the entries in the order of the file. The map keeps the pointer @name, which is interned. */
void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, const char *name);

/*
 * Returns the name at @address, or NULL. Of several names, it returns the one that perf does, and
 * sets @is_uncertain.
 */
const char *jit_map_find(const struct jit_map *map, uint64_t address, bool *is_uncertain);
void jit_map_free(struct jit_map *map);
