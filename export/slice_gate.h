/*
 * Which slices the filters take. A timeline tells of every slice, but gives out only the markers
 * within --marker: so a slice is within it if its first marker was given out.
 */
#pragma once

#include "read/passes/slices.h"
#include "read/sample/filter.h"

/* Set @filter and zero the rest. */
struct slice_gate {
	const struct filter *filter;
	struct map begun; /* with --marker: how many open slices began with a given marker */
};

/* For each marker that the timeline gives out. */
void slice_gate_see(struct slice_gate *g, const struct client_record *marker);

/*
 * One of these, once for each slice. The first applies --marker alone, and the second all but the
 * filter on threads.
 */
bool slice_gate_is_within(struct slice_gate *g, const struct slice *s);
bool slice_gate_takes(struct slice_gate *g, const struct slice *s);
void slice_gate_free(struct slice_gate *g);
