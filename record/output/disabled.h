/* The times for which events were off on request, until they are in the file. */
#pragma once

#include "record/output/meta_writer.h"

/* Set @events and zero the rest. */
struct disabled {
	const struct event_list *events;
	struct event_set enabled;
	uint64_t since;
	struct gap_list unwritten;
};

/* From @time on, just these events are on. The first call is for the start. */
void disabled_note(struct disabled *p, const struct event_set *enabled, uint64_t time);

/* Writes them up to @time. Returns 0 or -ENOBUFS. */
int disabled_write(struct disabled *p, struct meta_writer *j, uint64_t time);
