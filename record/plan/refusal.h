/* Turns the kernel's refusal of an event into its cause and remedy. */
#pragma once

#include "base/message.h"
#include "events/event.h"
#include "record/plan/machine.h"

/* What the kernel refused. */
struct refusal {
	int code; /* a negative errno */
	size_t event;
	int cpu, tid;
	bool of_filter; /* the event was opened, and its filter refused */
};

/* Always returns -1. */
int refusal_explain(const struct refusal *refusal, const struct event *event,
		    const struct machine *machine, bool cpu_wide, struct error *err);
