/* Tracepoints and switch records: scheduling, wake-ups, CPU frequency, and all the others. */
#pragma once

#include "export/perfetto/runs.h"

enum tracepoint_use {
	USE_NONE,
	USE_GENERIC,
	USE_SWITCH,
	USE_WAKING,
	USE_FREQUENCY,
};

struct kernel {
	struct tracks *tracks;
	struct tracepoints decoded;
	struct runs runs;
	enum tracepoint_use uses[MAX_EVENTS];
	bool draws_switch_events, draws_switch_records; /* at most one of them */
	bool sees_all_tasks;

	/* A tracepoint's fields have the host's ids, and all else those of the recorder. */
	bool in_namespace;
	struct map local_tids; /* by the host's tid */
	struct map pids;       /* by local tid */
};

void kernel_init(struct kernel *k, struct tracks *tracks);

/* These take items in time order, even rejected ones. The first takes any sampled item. */
void kernel_take_sample(struct kernel *k, const struct item *item);
void kernel_take_switch(struct kernel *k, const struct item *item);
void kernel_take_sideband(struct kernel *k, const struct item *item, const struct sideband *s);

/* Ends the runs that are still open, and frees @k. */
void kernel_finish(struct kernel *k);
