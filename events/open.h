/* Event descriptors. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/* perf_event_open(2), closed on exec. Returns the descriptor or a negative errno. */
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
 * Tries each event once and settles for what this kernel and user allow: user mode only,
 * cpu-clock for cycles, the highest precision, fewer features on an old kernel.
 *
 * Returns 0; or a negative errno with @failed set to the index of the event that cannot work.
 * @cpus are the CPUs to be recorded; with @cpu_wide the trial is of whole CPUs.
 */
int event_list_negotiate(struct event_list *list, const struct cpumask *cpus, bool cpu_wide,
			 size_t *failed);
