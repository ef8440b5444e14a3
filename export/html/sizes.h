/* The tracks for the resident memory and the live heap of the processes that the filter takes. */
#pragma once

#include "export/html/gauges.h"

/* Set gauges.axis, and zero the rest. */
struct sizes {
	struct gauges gauges;
	struct map resident; /* by pid */
	uint64_t resident_bytes;
};

/* Takes any item of a timeline with WANT_RESIDENT, whose thread is @who. */
void sizes_take(struct sizes *s, const struct item *item, const struct identity *who,
		const struct filter *filter);

/* Reads the recording again, if it has allocations, for the heap as `report --heap` counts it. */
void sizes_add_heap(struct sizes *s, const struct analysis *a, const struct filter *filter);
void sizes_free(struct sizes *s);
