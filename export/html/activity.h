/* Turns markers, counters, the GPU's work and migrations, and forks into the tracks of the page. */
#pragma once

#include "export/html/gauges.h"
#include "export/html/marks.h"
#include "read/passes/slices.h"

struct activity {
	const struct resolver *resolver; /* the timeline's */
	const struct filter *filter;
	const struct axis *axis;
	struct marks *marks;
	struct gauges gauges;
	struct map slices; /* the interned names of the slices that shown samples were in */
};

/* Borrows the resolver, the filter and the axis. */
void activity_init(struct activity *t, const struct resolver *resolver, const struct filter *filter,
		   const struct axis *axis);
void activity_fini(struct activity *t);

/*
 * Takes any item that a timeline gave. These tracks explain the samples that are shown,
 * so the filters that only samples can pass (--cpu, --event, --addr) leave them alone.
 */
void activity_take(struct activity *t, const struct item *item);

/* Takes the slices of timeline_on_slice(). */
slice_fn activity_take_slice;

static inline void activity_note_sample(struct activity *t, const struct item *sample)
{
	if (sample->marker && !map_get(&t->slices, (uintptr_t)sample->marker))
		map_put(&t->slices, (uintptr_t)sample->marker, 1);
}
