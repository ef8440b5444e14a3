/* Ranges of addresses that do not overlap. A copy of a set costs nothing, as a fork needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "read/sample/item.h"

/* A process has one set for each layer. An address is sought in them in this order. */
enum layer {
	LAYER_NAMED,
	LAYER_BLOCKS,
	LAYER_MAPPINGS,
	LAYERS,
};

static inline enum layer layer_of(uint64_t call)
{
	return call == CALL_NAMED      ? LAYER_NAMED
	       : call_is_mapping(call) ? LAYER_MAPPINGS
				       : LAYER_BLOCKS;
}

/* Returns @address plus @size, or the highest address if that is more. */
static inline uint64_t range_end(uint64_t address, uint64_t size)
{
	return address + MIN(size, UINT64_MAX - address);
}

struct extent {
	uint64_t start, end; /* what is left of the object */
	struct object object;
};

/* NULL is an empty set. */
struct extents;

struct extents *extents_share(struct extents *set);
void extents_release(struct extents *set);

/* Returns the extent that holds @address, or NULL. It is valid until the set changes. */
const struct extent *extents_find(const struct extents *set, uint64_t address);

/* Returns the first extent that starts at or after @address, or NULL. */
const struct extent *extents_next(const struct extents *set, uint64_t address);

/* Removes the extents that overlap the range. With @trim, their parts outside it stay. */
void extents_clear(struct extents **set, uint64_t start, uint64_t end, bool trim);

/* Adds @extent, after clearing its range as extents_clear() does. */
void extents_put(struct extents **set, const struct extent *extent, bool trim);
