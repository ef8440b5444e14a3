/* The events behind --mem: Intel's PEBS loads and stores, or AMD's IBS. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/*
 * Appends those events, with the encodings that @sysfs gives, or fails if the hardware has none.
 * @least_latency is in cycles, or 0 for the default. With @set_period, each event gets the period
 * that suits it.
 */
int event_list_add_memory(struct event_list *list, const char *sysfs, uint64_t least_latency,
			  bool set_period, struct error *err);
