/* Stretches of time that may overlap, kept in gap lists. */
#pragma once

#include "format/meta.h"

/* Sorts @spans by event and start, and joins the spans of one event that touch or overlap. */
void spans_join(struct gap_list *spans);

/* Joins @spans, and returns the total length of those that are left. */
uint64_t spans_length(struct gap_list *spans);

static inline void spans_add(struct gap_list *spans, uint64_t start, uint64_t end)
{
	*array_push(spans) = (struct gap){ .start = start, .end = MAX(start, end) };
}
