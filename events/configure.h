/* Completes the perf_event_attr of parsed events from the options of the whole recording. */
#pragma once

#include <time.h>

#include "base/message.h"
#include "events/event.h"

/* The kernel's own perf clock, which has no clockid. */
#define CLOCK_PERF ((clockid_t)-1)

#define FREQUENCY_MAX UINT64_MAX

/* Without BPF, --stacks has the kernel dump this much of each stack. */
#define UNWOUND_DUMP_BYTES (16 * KIB)

struct sampling {
	uint64_t period;    /* -c, or 0 */
	uint64_t frequency; /* -F, or 0 */
	uint64_t fields;    /* PERF_SAMPLE_* bits asked for by flags */
	uint64_t user_regs;
	uint64_t branches; /* PERF_SAMPLE_BRANCH_* bits, for the hardware events */
	struct call_graph call_graph;
	bool user_chains_only, kernel_chains_only;
	bool strict_frequency; /* a frequency above the kernel's limit is an error */
	bool perfs_rates;      /* faults are sampled at a frequency by default, as in perf */
	clockid_t clock;
	bool user_only, kernel_only;
	bool populated;
	bool scheduling, switches;
	bool completions; /* add faults and their completions even beside other events */
	uint64_t resident_tracepoint; /* the id of kmem:rss_stat if it is to be recorded, or 0 */
};

/*
 * Completes every event of @list, and appends the side-band event. An empty list becomes the
 * default: every page fault, with its completion. @max_rate is the kernel's limit in Hz.
 */
int event_list_configure(struct event_list *list, const struct sampling *sampling,
			 uint64_t max_rate, struct error *err);

/* Returns one line that shows what the kernel is asked for. The caller frees it. */
char *event_describe(const struct event *e);

/* Returns the attributes that make the kernel dump the stacks of @e, which is to be unwound. */
struct perf_event_attr event_dump_attr(const struct event *e);
