#include "record/plan/refusal.h"

#include <errno.h>
#include <time.h>

#include "events/filter.h"

static enum access access_needed(const struct event *e, bool cpu_wide)
{
	if (e->attr.type == PERF_TYPE_TRACEPOINT)
		return ACCESS_TRACEPOINTS;
	if (cpu_wide)
		return ACCESS_WHOLE_CPUS;
	if (!e->attr.exclude_kernel || (e->attr.sample_type & PERF_SAMPLE_PHYS_ADDR) ||
	    (e->attr.branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)))
		return ACCESS_KERNEL_MODE;
	return ACCESS_OWN_USER_MODE;
}

static int explain_permission(const struct refusal *r, const struct event *e,
			      const struct machine *m, bool cpu_wide, struct error *err)
{
	enum access access = access_needed(e, cpu_wide);
	char *advice;

	if (!machine_permits(m, access)) {
		advice = machine_access_advice(m, access);
		error_format(err, false, "no permission to record %s: %s", e->name, advice);
		free(advice);
		return -1;
	}
	if (r->tid > 0 && !m->cap_sys_admin && !m->cap_perfmon)
		return fail(err,
			    "no permission to record task %d: it belongs to another user or has "
			    "raised privileges. Use sudo.",
			    r->tid);
	return fail(err,
		    "no permission to record %s, though kernel.perf_event_paranoid allows it. A "
		    "seccomp "
		    "filter, a security module or lockdown refuses; give a container --cap-add "
		    "PERFMON.",
		    e->name);
}

static const char *invalid_hint(const struct event *e, bool cpu_wide)
{
	if (e->is_ibs && !cpu_wide)
		return "Before Linux 6.2, IBS records only whole CPUs: add -a.";
	if (e->attr.type == PERF_TYPE_BREAKPOINT)
		return "Its length must be 1, 2, 4 or 8, and its address a multiple of that. x86 "
		       "watches w or rw, but not r alone. A kernel address needs sudo.";
	if (e->attr.branch_sample_type)
		return "The CPU may not have that branch filter. Try -b.";
	if (e->attr.precise_ip)
		return "Try fewer p modifiers, or P.";
	if (e->attr.use_clockid && e->attr.clockid != CLOCK_MONOTONIC &&
	    e->attr.clockid != CLOCK_MONOTONIC_RAW)
		return "Hardware events take only -k monotonic, monotonic_raw or perf.";
	return "Check its terms; its PMU may only count, or need -a, or have too few counters for "
	       "the group.";
}

int refusal_explain(const struct refusal *refusal, const struct event *event,
		    const struct machine *machine, bool cpu_wide, struct error *err)
{
	const char *name = event->name;

	if (refusal->of_filter)
		return event_explain_filter(event, err);
	if (refusal->code == -ENOSPC && event->attr.type == PERF_TYPE_BREAKPOINT)
		return fail(err,
			    "the CPU has no debug register left for '%s'; x86 has four. Record "
			    "fewer breakpoints, or end the debugger that holds some.",
			    name);
	/* Only the real opening names a task. The trial before it asks for no counts. */
	if (refusal->code == -EINVAL && event->reads_group && refusal->tid > 0)
		return fail(err,
			    "before Linux 6.12, :S on '%s' cannot follow new threads. Leave those "
			    "out with -i, or record with -a.",
			    name);
	switch (-refusal->code) {
	case EACCES:
	case EPERM:
		return explain_permission(refusal, event, machine, cpu_wide, err);
	case ENOSYS:
		return fail(err,
			    "this kernel has no perf events, or a sandbox hides them. umrec needs "
			    "CONFIG_PERF_EVENTS.");
	case ENOENT:
	case ENXIO:
	case EOPNOTSUPP:
		if (event->attr.branch_sample_type)
			return fail(
				err,
				"this machine cannot record those branch stacks with '%s'. They "
				"need Intel's LBR, or the like on AMD or Arm, which virtual "
				"machines often hide. For call stacks, use --stacks.",
				name);
		return fail(
			err,
			"this machine cannot sample '%s'. %sVirtual machines often have no PMU; "
			"`umrec doctor` lists what there is. Try -e cpu-clock.",
			name,
			refusal->code == -EOPNOTSUPP && event->attr.precise_ip &&
					!event->memory_only
				? "It may lack that precision: try fewer p modifiers, or P. "
				: "");
	case ENODEV:
		return fail(err,
			    "cannot open '%s' on CPU %d: the CPU went offline, or lacks the "
			    "feature. Try again, or leave it out with -C.",
			    name, refusal->cpu);
	case EMFILE:
	case ENFILE:
		return fail(err,
			    "out of file descriptors while opening '%s'. Raise `ulimit -n`, or "
			    "record fewer events.",
			    name);
	case EBUSY:
		return fail(err,
			    "another program holds the PMU for '%s' exclusively. End it first.",
			    name);
	case EOVERFLOW:
		return fail(err,
			    "the call graph depth is above kernel.perf_event_max_stack. Ask for "
			    "less, or raise that.");
	default:
		return fail(err, "the kernel refused event '%s': %s. %s", name,
			    strerror(-refusal->code), invalid_hint(event, cpu_wide));
	}
}
