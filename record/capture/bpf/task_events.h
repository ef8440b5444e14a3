/*
 * The events that follow a task to any CPU. The kernel copies each of a task's events into each new
 * thread, so one of these costs far less than one for each CPU.
 *
 * The kernel counts them for all CPUs together, and the program counts on each. Whatever the kernel
 * has counted beyond the program's sum is charged to the first CPU, where it shows as unaccounted.
 * Only the main thread calls these functions.
 */
#pragma once

#include <stdatomic.h>

#include "record/capture/bpf/attach.h"
#include "record/capture/counters.h"

struct task_events {
	const struct bpf_events *bpf;
	struct counter_list counters, silent;
	struct event_set enabled;
	uint64_t forgiven[BPF_SLOTS];

	/* The readers load these, which are as of the last switch or reading. */
	struct task_total {
		_Atomic uint64_t unseen, enabled_ns, running_ns;
	} totals[BPF_SLOTS];
};

/* Leaves just the events in @wanted enabled, and brings the totals up to date. */
void task_events_switch(struct task_events *t, const struct event_set *wanted, bool may_be_running);

void task_events_close(struct task_events *t);
