/* The filters with which the kernel chooses among a tracepoint's occurrences. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/*
 * Narrows the events from index @first on to what matches @expression too. All must be
 * tracepoints. @flag is for the error message.
 */
int event_list_add_filter(struct event_list *list, size_t first, const char *expression,
			  const char *flag, struct error *err);

/* Sets the filter of @e, if it has one, on its descriptor. Returns 0 or a negative errno. */
int event_set_filter(const struct event *e, int fd);

/* Explains that the kernel did not understand the filter of @e. Always returns -1. */
int event_explain_filter(const struct event *e, struct error *err);
