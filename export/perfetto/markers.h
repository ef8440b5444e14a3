/* Markers: slices, instants, counters and flows, on their threads, processes and named tracks. */
#pragma once

#include "export/perfetto/tracks.h"
#include "read/passes/slices.h"

/* Set @tracks and zero the rest. */
struct markers {
	struct tracks *tracks;
	struct map held; /* by row: a counter's last value before --time */

	/* The last slice's end, which waits for the arguments of the marker that ended it. */
	uint64_t ending_track, ending_time;
};

/* For timeline_on_slice(). It moves trace->resolver to another thread. */
slice_fn markers_take_slice;

/* For every item of the timeline, whatever its type. It applies the filters. */
void markers_take(struct markers *m, const struct item *item);

/* Writes what was held back, and frees it. */
void markers_finish(struct markers *m);
