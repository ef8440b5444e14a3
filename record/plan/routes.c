#include "record/plan/routes.h"

#include <stdio.h>
#include <strings.h>

#include "base/file.h"

/* These must agree with the BPF program, whose header belongs to a higher layer. */
#define MOST_BPF_EVENTS 16
#define MOST_BPF_FRAMES 127

#define BPF_FIELDS                                                                                 \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |         \
	 PERF_SAMPLE_DATA_PAGE_SIZE)

int capture_choice_parse(enum capture_choice *choice, const char *text, struct error *err)
{
	static const char *const names[] = { "auto", "bpf", "perf" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcasecmp(text, names[i])) {
			*choice = i;
			return 0;
		}
	}
	return fail_usage(err, "bad --capture '%s'. Give auto, bpf or perf.", text);
}

/*
 * A program on a tracepoint would run for every process, and a precise sample is made by the
 * hardware. The members of a group must all be opened in one way.
 */
static bool suits_bpf(const struct event_list *events, size_t index)
{
	const struct event *e = &events->items[index];
	bool is_core = e->attr.type == PERF_TYPE_HARDWARE || e->attr.type == PERF_TYPE_HW_CACHE ||
		       e->attr.type == PERF_TYPE_RAW;

	return (e->role == ROLE_SAMPLES || e->role == ROLE_COMPLETION) &&
	       (e->attr.type == PERF_TYPE_SOFTWARE || is_core) && !e->attr.precise_ip &&
	       !e->attr.context_switch && !e->is_grouped && !e->reads_group;
}

/* Returns why @e, which suits BPF in kind, cannot go through it; or NULL. */
static const char *obstacle_of(const struct event *e)
{
	const struct perf_event_attr *a = &e->attr;

	if (a->sample_type & PERF_SAMPLE_STACK_USER)
		return "--call-graph dwarf needs the kernel's own samples";
	if (a->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return "only the kernel's own samples have branch stacks";
	if ((a->sample_type & ~(uint64_t)BPF_FIELDS) ||
	    ((a->sample_type & PERF_SAMPLE_ADDR) && a->type != PERF_TYPE_SOFTWARE))
		return "only the kernel's own samples have all the fields that were asked for";
	if ((a->sample_type & PERF_SAMPLE_CALLCHAIN) && (!e->unwinds || a->sample_max_stack) &&
	    (a->sample_max_stack ? a->sample_max_stack : file_read_number(0, MAX_STACK_SYSCTL)) >
		    MOST_BPF_FRAMES)
		return "the program follows frame pointers for 127 frames at most";
	return NULL;
}

int routes_choose(struct routes *r, const struct event_list *events, const struct machine *m,
		  struct error *err)
{
	size_t suited = 0;

	if (r->choice == CAPTURE_PERF)
		return routes_fall_back(r, "--capture perf asked for them", err);
	for (size_t i = 0; i < events->len; i++) {
		const char *obstacle = suits_bpf(events, i) ? obstacle_of(&events->items[i]) : NULL;

		if ((events->items[i].is_grouped || events->items[i].reads_group) &&
		    event_is_fault(&events->items[i]))
			obstacle = "a group of events needs the kernel's own samples";
		if (obstacle)
			return routes_fall_back(r, obstacle, err);
		suited += suits_bpf(events, i);
	}
	if (!suited)
		return routes_fall_back(r,
					"precise events, tracepoints, breakpoints and groups need "
					"the kernel's own samples",
					err);
	if (suited > MOST_BPF_EVENTS)
		return routes_fall_back(r, "the program takes 16 events at most", err);
	if (!machine_permits_bpf(m))
		return routes_fall_back(r, "BPF needs root, or CAP_BPF and CAP_PERFMON", err);
	r->uses_bpf = true;
	snprintf(r->why, sizeof(r->why), "%s",
		 r->choice == CAPTURE_BPF ? "--capture bpf asked for it"
					  : "the kernel and the user's rights allow it");
	return 0;
}

int routes_fall_back(struct routes *r, const char *why, struct error *err)
{
	if (r->choice == CAPTURE_BPF)
		return fail(err,
			    "--capture bpf is not possible, because %s. Leave the flag out to "
			    "record through perf rings.",
			    why);
	r->uses_bpf = false;
	snprintf(r->why, sizeof(r->why), "%s", why);
	return 0;
}

enum route route_of(const struct routes *r, const struct event_list *events, size_t index)
{
	if (!r->uses_bpf || !suits_bpf(events, index))
		return ROUTE_PERF;
	return r->cpu_wide || !event_is_exact(&events->items[index]) ? ROUTE_BPF_BY_CPU
								     : ROUTE_BPF_BY_TASK;
}
