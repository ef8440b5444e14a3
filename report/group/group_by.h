/* Sums a recording's samples into groupings, decoding its chunks on all CPUs. */
#pragma once

#include "read/sample/filter.h"
#include "report/group/groups.h"

#define MAX_GROUPINGS 16

/* Adds the samples that pass @filter, which is bound to the recording, to @count groupings. */
void group_by_recording(const struct analysis *a, const struct filter *filter,
			struct grouping *const *groupings, size_t count);
