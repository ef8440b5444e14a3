/* The tracepoints that tell what the kernel did during a fault. Recordings know them by name. */
#pragma once

enum work_tracepoint {
	WORK_NONE,
	WORK_PAGE_READ,
	WORK_RECLAIM_BEGIN, /* each beginning is followed by its end */
	WORK_RECLAIM_END,
	WORK_CGROUP_RECLAIM_BEGIN,
	WORK_CGROUP_RECLAIM_END,
	WORK_COMPACTION_BEGIN,
	WORK_COMPACTION_END,
	WORK_TRACEPOINTS,
};

extern const struct work_tracepoint_name {
	const char *system, *name;
} work_tracepoints[WORK_TRACEPOINTS];

/* Returns the tracepoint that is called @event_name, as "system:name", or WORK_NONE. */
enum work_tracepoint work_tracepoint_of(const char *event_name);
