/*
 * A first touch copies nothing, so no record shows it. Each fault claims the pages that the
 * driver's rule predicts, and a page's first copy then shows where it really began: a page that
 * leaves a GPU to which it was never copied was first touched there.
 */
#pragma once

#include "read/passes/gpu/fault.h"
#include "read/passes/gpu/residency.h"

struct claim {
	uint64_t fault_id, block_address;
	struct page_set pages, came_back; /* the second is a part of the first */
	struct extents *allocations;	  /* as they were at the time */
};

/* A first_touch serves one process. Set the first three members and zero the rest. */
struct first_touch {
	struct um_faults *faults;
	struct residency *residency;
	uint64_t joins_from; /* an allocation with a lower serial began before the recording */
	ARRAY(struct claim) claims;
	struct map last_batches;       /* by device, to an id */
	struct map last_in_allocation; /* by serial, to the id of the last batch that named it */
	ARRAY(struct batch {
		uint64_t id;
		uint64_t allocations; /* that were made before it */
	})
	batches; /* that are not yet known to be lower bounds */
};

/* Takes a fault whose predictions are set. */
void first_touch_fault(struct first_touch *t, const struct um_fault *f);
void first_touch_copy(struct first_touch *t, const struct um_values *copy);

/*
 * Call this before @allocation is released, and at the end for each that is left. Returns true if
 * its first touches are a lower bound.
 */
bool first_touch_end_allocation(struct first_touch *t, const struct extent *allocation);

void first_touch_free(struct first_touch *t);
