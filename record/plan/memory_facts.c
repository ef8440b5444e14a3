#include "record/plan/memory_facts.h"

#include "base/cgroup.h"
#include "base/file.h"
#include "base/units.h"
#include "events/fault_work.h"
#include "events/syntax/tracefs.h"

void memory_facts_add_events(struct event_list *events)
{
	struct error ignored;
	struct tracefs fs;

	if (tracefs_open(&fs, "/sys", &ignored))
		return;
	for (int i = WORK_NONE + 1; i < WORK_TRACEPOINTS; i++) {
		struct event *e;

		if (tracefs_add_events(&fs, work_tracepoints[i].system, work_tracepoints[i].name,
				       events, &ignored))
			continue;
		e = &events->items[events->len - 1];
		e->role = ROLE_RESIDENT;
		e->attr.sample_period = 1;
		e->modes_given = true;
	}
	tracefs_close(&fs);
}

void memory_facts_stamp(struct meta *meta, int pid)
{
	uint64_t limit = pid ? cgroup_memory_limit(pid) : UNKNOWN;

	meta->numa_balancing = file_read_number(0, "/proc/sys/kernel/numa_balancing") > 0;
	meta->memory_limit_bytes = limit == UNKNOWN ? 0 : limit;
}
