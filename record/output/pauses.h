/* The times for which events were off on request, until they are in the file. */
#pragma once

#include "record/output/journal.h"

/* Set @events and zero the rest. */
struct pauses {
	const struct event_list *events;
	struct event_set enabled;
	uint64_t since;
	struct gap_list unwritten;
};

/* From @time on, just these events are on. The first call is for the start. */
void pauses_note(struct pauses *p, const struct event_set *enabled, uint64_t time);

/* Writes them up to @time. Returns 0 or -ENOBUFS. */
int pauses_write(struct pauses *p, struct journal *j, uint64_t time);
