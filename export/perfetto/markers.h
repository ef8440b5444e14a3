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

/* Takes the slices of timeline_on_slice(). */
slice_fn markers_take_slice;

/* Takes every item of the timeline, whatever its type, even a rejected one. */
void markers_take(struct markers *m, const struct item *item);

/* Writes what was held back, and frees @m. */
void markers_finish(struct markers *m);
