#include "record/plan/scheduling.h"

#include <unistd.h>

#include "events/syntax/tracefs.h"

static bool add_tracepoint(struct event_list *events, const struct tracefs *fs, const char *system,
			   const char *name)
{
	char *full = xasprintf("%s:%s", system, name);
	bool present = false;
	struct error ignored;

	array_for_each (e, events)
		present |= !strcmp(e->name, full) && !e->filter;
	free(full);
	if (present || tracefs_add_events(fs, system, name, events, &ignored))
		return present;
	events->items[events->len - 1].role = ROLE_SCHEDULING;
	events->items[events->len - 1].attr.sample_period = 1;
	events->items[events->len - 1].modes_given = true;
	return true;
}

/* The event counts in the kernel, and the stack that matters is the program's. */
static void add_switch_stacks(struct event_list *events)
{
	struct event *e = event_list_add(events, "switch-stacks", PERF_TYPE_SOFTWARE,
					 PERF_COUNT_SW_CONTEXT_SWITCHES);

	e->role = ROLE_SCHEDULING;
	e->modes_given = true;
	e->attr.sample_period = e->attr.exclude_callchain_kernel = 1;
}

/* A task's own sched_switch shows only when it leaves a CPU. Switch records show both ways. */
void scheduling_add_switches(struct event_list *events)
{
	struct event *e;

	array_for_each (other, events) {
		if (other->role == ROLE_SWITCHES)
			return;
	}
	e = event_list_add(events, "switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	e->role = ROLE_SWITCHES;
	e->modes_given = true;
	e->attr.sample_period = e->attr.context_switch = 1;
	e->attr.exclude_kernel = e->attr.exclude_hv = 1;
}

void scheduling_add_events(struct event_list *events, const struct machine *m, bool cpu_wide,
			   bool stacks)
{
	struct error ignored;
	struct tracefs fs;
	size_t before;

	if (!machine_permits(m, ACCESS_TRACEPOINTS) || tracefs_open(&fs, "/sys", &ignored)) {
		notice("--sched records only switches here. Wake-ups are tracepoints; use sudo.");
		scheduling_add_switches(events);
		return;
	}
	if (!cpu_wide || !add_tracepoint(events, &fs, "sched", "sched_switch"))
		scheduling_add_switches(events);
	before = events->len;
	add_tracepoint(events, &fs, "sched", "sched_waking");
	/*
	 * The kernel counts a wake-up for the woken task too, whose event is asleep and gives no
	 * sample. It looks for that event only in groups that a tracepoint leads.
	 */
	if (!cpu_wide && events->len > before)
		events->items[before].leader = before - 1;
	if (cpu_wide && !access("/sys/devices/system/cpu/cpu0/cpufreq", F_OK))
		add_tracepoint(events, &fs, "power", "cpu_frequency");
	tracefs_close(&fs);
	if (stacks)
		add_switch_stacks(events);
}
