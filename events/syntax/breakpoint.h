/* Hardware breakpoints, written as mem:ADDRESS[/LENGTH][:ACCESS]. */
#pragma once

#include "base/message.h"
#include "events/event.h"

#define BREAKPOINT_PREFIX "mem:"

/* Returns the length of the breakpoint that @text starts with, up to any terms or modifiers; or 0.
 */
size_t breakpoint_span(const char *text);

/* Appends the breakpoint that @typed starts with, under that name. */
int breakpoint_add(struct event_list *list, const char *typed, struct error *err);
