/* Stretches of time that may overlap, kept in gap lists. */
#pragma once

#include "format/meta.h"

/* Sorts them by event and start, and joins those of one event that touch. */
void spans_join(struct gap_list *spans);

/* Of their union, after joining them. */
uint64_t spans_length(struct gap_list *spans);

static inline void spans_add(struct gap_list *spans, uint64_t start, uint64_t end)
{
	*array_push(spans) = (struct gap){ .start = start, .end = MAX(start, end) };
}
