/* The meaning of the commands that arrive through --control. */
#pragma once

#include "events/event.h"

enum command {
	COMMAND_DONE, /* nothing is left to do but to answer it */
	COMMAND_ENABLE,
	COMMAND_DISABLE,
	COMMAND_SNAPSHOT,
	COMMAND_STOP,
};

/* Returns the events that commands can switch, which are all but the side-band event. */
struct event_set command_all_events(const struct event_list *events);

/*
 * Parses @line in place, and warns if it is bad. The caller sets @enabled to the events that are
 * on. After COMMAND_ENABLE or COMMAND_DISABLE it holds those that are to be on.
 */
enum command command_parse(char *line, const struct event_list *events, struct event_set *enabled);
