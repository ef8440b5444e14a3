/* Sums the heap blocks that the timeline's replay sees begin and end. */
#pragma once

#include "report/heap/usage.h"

/*
 * Reads the recordings. The filters choose among allocations, and a chosen block counts until it is
 * freed, by whichever thread. Call heap_usage_free() even after a failure.
 */
int heap_usage_make(struct heap_usage *u, const struct query_request *request, struct error *err);

typedef void heap_size_fn(void *context, uint64_t time, uint64_t live_bytes);

/* Reads one recording, and gives @take the size of its heap at each record, in time order. */
void heap_follow(const struct analysis *a, const struct filter *filter, heap_size_fn *take,
		 void *context);
