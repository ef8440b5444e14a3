#pragma once

#include "read/sample/filter.h"
#include "report/gpu/summary.h"

/* Adds one recording, to which @filter is bound, to @s. Returns false if it has no work or calls.
 */
bool gpu_collect(struct gpu_summary *s, const struct analysis *a, const struct filter *filter);
