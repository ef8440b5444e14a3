/* What a recording needs, beyond its samples, to tell why each fault happened. */
#pragma once

#include "format/meta.h"

/* Adds those tracepoints of events/fault_work.h that the kernel has and the user may open. */
void memory_facts_add_events(struct event_list *events);

/* Notes whether NUMA balancing is on, and the memory limit of the cgroup of @pid unless it is 0. */
void memory_facts_stamp(struct meta *meta, int pid);
