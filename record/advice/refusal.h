/* Turns the kernel's refusal of an event into its cause and remedy. */
#pragma once

#include "record/drain/station.h"
#include "record/plan/machine.h"

/* Always returns -1. */
int refusal_explain(const struct refusal *refusal, const struct event *event,
		    const struct machine *machine, bool cpu_wide, struct error *err);
