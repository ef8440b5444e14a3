/* How much of a row's objects its samples touched, against how much was allocated. */
#pragma once

#include "read/sample/item.h"

/* A footprint of all zeros is empty. */
struct footprint {
	uint64_t touched_bytes; /* whole pages, once for each block that they served */
	uint64_t allocated_bytes, blocks;
	struct map pages, origins; /* kept only until footprint_settle() */
};

void footprint_add(struct footprint *f, const struct item *item, uint64_t page_bytes);

/* Sums the allocations. Call it after the timeline's last item and before timeline_close(). */
void footprint_settle(struct footprint *f);
