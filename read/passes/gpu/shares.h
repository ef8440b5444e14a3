/* One batch of faults, and even one copy, can span allocations. These functions divide them. */
#pragma once

#include "read/passes/gpu/first_touch.h"

/* A sharer serves one process. */
struct sharer {
	struct um_shares *shares;
	struct um_allocation *const *allocations; /* by their serial less 1 */
	uint64_t page_bytes;
};

/* Appends the shares of @copy, and adds its bytes to @cause, which may be NULL. */
void shares_of_copy(const struct sharer *s, const struct extents *allocations,
		    const struct um_values *copy, struct um_fault *cause);

/* Appends the shares of @f once it has all its copies and its @claims, and settles its size. */
void shares_of_fault(const struct sharer *s, struct um_fault *f, const struct claim *claims,
		     size_t claim_count);
