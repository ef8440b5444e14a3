/* The CPU's own event names, from libpfm4. It is loaded when first needed, if it is installed. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* Sets the type and the configs of @attr from a name such as MEM_LOAD_RETIRED.L3_MISS. */
bool pfm_encode(const char *name, struct perf_event_attr *attr);

/* Calls @take for each event of this CPU. Returns false without the library. */
bool pfm_list(void (*take)(void *context, const char *name, const char *about), void *context);
