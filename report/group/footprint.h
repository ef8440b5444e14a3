/* How much of a row's objects its samples touched, against how much was allocated. */
#pragma once

#include "read/sample/item.h"

/* All zeros is an empty one. */
struct footprint {
	uint64_t touched_bytes; /* whole pages, once for each block that they served */
	uint64_t allocated_bytes, blocks;
	struct map pages, origins; /* until it is settled */
};

void footprint_add(struct footprint *f, const struct item *item, uint64_t page_bytes);

/* Sums the allocations, once the timeline has ended and before its origins are freed. */
void footprint_settle(struct footprint *f);

/* Never more than was allocated. */
uint64_t footprint_touched(const struct footprint *f);
