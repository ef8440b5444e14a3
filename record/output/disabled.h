/* The pauses, in which events were off on request, are kept here until they are written. */
#pragma once

#include "format/meta.h"

/* The caller sets @events and zeroes the rest. */
struct disabled {
	const struct event_list *events;
	struct event_set enabled;
	uint64_t since;
	struct gap_list unwritten;
};

/* Notes that from @time on, only the events @enabled are on. The first call is for the start. */
void disabled_note(struct disabled *p, const struct event_set *enabled, uint64_t time);
