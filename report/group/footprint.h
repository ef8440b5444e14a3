/* How much of a row's objects its samples touched, against how much was allocated. */
#pragma once

#include "read/sample/resolver.h"

/* A map whose first entry takes no allocation, since in a table of pages most have no second. */
struct word_map {
	struct map_slot first;
	struct map *others;
};

/* A footprint of all zeros is empty. */
struct footprint {
	uint64_t touched_bytes; /* whole pages, once for each block that they served */
	uint64_t allocated_bytes, blocks;
	struct word_map pages, origins; /* kept only until footprint_settle() */
};

/* Adds a sample that @r has entered. A page that processes share counts once. */
void footprint_add(struct footprint *f, struct resolver *r, const struct item *item);

/* Sums the allocations. Call it after the timeline's last item and before timeline_close(). */
void footprint_settle(struct footprint *f);
