/* Opening and reading perf events, and finding out what the kernel allows. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/* Calls perf_event_open(2) with close-on-exec. Returns the descriptor or a negative errno. */
int event_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
	       unsigned long flags);

/* What read() gives for the read_format that event_list_configure() sets. */
struct event_reading {
	uint64_t count, enabled_ns, running_ns, id;
	uint64_t lost; /* UNKNOWN before Linux 6.0 */
};

/* Returns 0 or a negative errno; -ENODATA for a pinned event that lost its counter. */
int event_read(int fd, struct event_reading *reading);

/*
 * Opens each event once as a trial, and changes it to what this kernel and user allow: user mode
 * only, cpu-clock for cycles, the highest precision that works, fewer features on an old kernel.
 * @cpus are the CPUs to be recorded. With @cpu_wide, the trial is on whole CPUs and not on a task.
 * Returns 0, or a negative errno with @failed set to the index of the event that cannot work.
 */
int event_list_negotiate(struct event_list *list, const struct cpumask *cpus, bool cpu_wide,
			 size_t *failed);
