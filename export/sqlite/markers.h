/* The tables of markers. A begin and its end are one row. */
#pragma once

#include "export/sqlite/catalog.h"
#include "read/passes/slices.h"

struct marker_tables {
	struct catalog *catalog;
	struct insert *marker, *argument;
	int64_t ended; /* the slice that the next item may be the end of, or 0 */
};

void marker_tables_init(struct marker_tables *t, struct catalog *catalog);

/* Takes the slices of timeline_on_slice(). */
slice_fn marker_tables_add_slice;

/* Takes every item of the timeline, whatever its type, even a rejected one. */
void marker_tables_take(struct marker_tables *t, const struct item *item);
