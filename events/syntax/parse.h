/* The parser of event lists in perf's syntax, as -e takes them. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/*
 * Appends the events of one -e argument to @list, with what the text itself says filled in;
 * event_list_configure() adds the rest. On a hybrid CPU a hardware event, or a group that has
 * one, is added once for each kind of core. @sysfs is "/sys" outside tests.
 */
int event_list_parse(struct event_list *list, const char *text, const char *sysfs,
		     struct error *err);
