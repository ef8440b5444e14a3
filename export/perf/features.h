/* Writes what a perf.data file says about its events and its machine. */
#pragma once

#include <stdio.h>

#include "read/file/perfdata/layout.h"
#include "read/file/recording.h"

/* perf 6.1 refuses attributes larger than it knows. */
#define ATTR_BYTES 128

/* Appends the event's attributes, in ATTR_BYTES. */
void features_put_attr(struct buffer *b, const struct event *e);

/*
 * Writes the sections that follow the data, and sets their bits in @header, which must locate the
 * data. @events are the exported ones; each has its index plus one as its id.
 */
void features_write(FILE *out, struct perf_header *header, const struct recording *r,
		    const struct event_list *events);
