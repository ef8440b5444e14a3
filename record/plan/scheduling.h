/* The events behind --sched. */
#pragma once

#include "base/message.h"
#include "events/event.h"
#include "record/plan/machine.h"

/* Appends what this user may have, and says what is left out. @stacks are taken at switches. */
void scheduling_add_events(struct event_list *events, const struct machine *m, bool cpu_wide,
			   bool stacks);

/* Appends the event that gives a record for each context switch, unless the list has it. */
void scheduling_add_switches(struct event_list *events);
