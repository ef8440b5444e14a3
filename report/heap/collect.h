/* Sums the heap blocks that the timeline's replay sees begin and end. */
#pragma once

#include "report/heap/usage.h"

/*
 * Reads the recordings. The filters choose among allocations, and a chosen block counts until it is
 * freed, by whichever thread. Call heap_usage_free() even after a failure.
 */
int heap_usage_make(struct heap_usage *u, const struct query_request *request, struct error *err);
