/* CUPTI does not say which kernel faulted, so the owner is chosen from the work of its GPU. */
#pragma once

#include "base/alloc.h"
#include "format/client.h"

struct owner {
	uint64_t start, end, correlation;
	const char *name;
	bool is_unlikely; /* a copy or memset that names no managed memory */
	size_t longest;	  /* the index of the one, up to this, that ends last */
};

/* These are the kernels, copies and memsets of one process on one GPU, in order of their start. */
struct owners {
	struct owner *items;
	size_t len, cap;
};

/* Adds a kernel, copy or memset. @kernel is the interned name of a kernel. */
void owners_add(struct owners *owners, const struct client_record *work, const char *kernel);

/*
 * Returns the work that a fault stalled from @start to @end, or NULL. Sets @is_guess if work of
 * another name fits about as well.
 */
const struct owner *owners_find(const struct owners *owners, uint64_t start, uint64_t end,
				bool *is_guess);
