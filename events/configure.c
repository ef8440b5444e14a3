#include "events/configure.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "events/regs.h"

#define DEFAULT_FREQUENCY 4000

static void add_software(struct event_list *list, const char *name, uint64_t config,
			 enum event_role role)
{
	event_list_add(list, name, PERF_TYPE_SOFTWARE, config)->role = role;
}

static void add_fault_details(struct event_list *list, const struct sampling *s)
{
	size_t first = list->len;

	add_software(list, "minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN, ROLE_COMPLETION);
	add_software(list, "major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ, ROLE_COMPLETION);
	if (s->resident_tracepoint) {
		struct event *e = event_list_add(list, "kmem:rss_stat", PERF_TYPE_TRACEPOINT,
						 s->resident_tracepoint);

		e->role = ROLE_RESIDENT;
		e->modes_given = true; /* it fires in the kernel even for a user's fault */
	}
	for (size_t i = first; i < list->len; i++)
		list->items[i].attr.sample_period = 1;
	/* Whether a page was mapped when its fault began tells much of the fault's cause. */
	for (size_t i = 0; i < first; i++) {
		if (event_is_software(&list->items[i], PERF_COUNT_SW_PAGE_FAULTS) &&
		    !list->items[i].is_follower)
			list->items[i].attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
	}
}

static bool defaults_to_every_occurrence(const struct event *e, const struct sampling *s)
{
	return e->attr.type == PERF_TYPE_TRACEPOINT || e->attr.type == PERF_TYPE_BREAKPOINT ||
	       (event_is_fault(e) && !s->perfs_rates);
}

static int set_rate(struct event *e, const struct sampling *s, uint64_t max_rate, struct error *err)
{
	struct perf_event_attr *attr = &e->attr;
	bool tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	bool chosen = attr->sample_period || s->frequency;

	if (!attr->sample_period) {
		attr->freq = s->frequency || (!s->period && !defaults_to_every_occurrence(e, s));
		if (attr->freq)
			attr->sample_freq = s->frequency ? s->frequency : DEFAULT_FREQUENCY;
		else
			attr->sample_period = s->period ? s->period : 1;
	}
	if (attr->freq && attr->sample_freq > max_rate) {
		if (s->strict_frequency && attr->sample_freq != FREQUENCY_MAX)
			return fail(
				err,
				"cannot sample %s at %llu Hz: kernel.perf_event_max_sample_rate "
				"is %" PRIu64 ". Raise that, or leave out --strict-freq.",
				e->name, attr->sample_freq, max_rate);
		if (chosen && attr->sample_freq != FREQUENCY_MAX)
			notice("sampling %s at %" PRIu64 " Hz, the limit that "
			       "kernel.perf_event_max_sample_rate sets.",
			       e->name, max_rate);
		attr->sample_freq = max_rate;
	}
	/*
	 * With this bit a software event ignores a fixed period, so it is not set in general.
	 * Some tracepoints count by more than one, and without it would repeat each sample.
	 */
	if (attr->freq || (tracepoint && attr->sample_period == 1))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	return 0;
}

/* An event's own terms go before the flags. A flag or term that limits stacks asks for them too. */
static struct call_graph call_graph_of(const struct event *e, const struct sampling *s)
{
	struct call_graph graph = e->call_graph.mode ? e->call_graph : s->call_graph;

	if (e->call_graph.stack_bytes)
		graph.stack_bytes = e->call_graph.stack_bytes;
	if (e->call_graph.max_frames)
		graph.max_frames = e->call_graph.max_frames;
	if (!graph.mode && (graph.max_frames || s->user_chains_only || s->kernel_chains_only))
		graph.mode = CALL_GRAPH_FP;
	/* The other modes differ only in how they find the callers in user mode. */
	if (graph.mode > CALL_GRAPH_FP && s->kernel_chains_only)
		graph.mode = CALL_GRAPH_FP;
	if (graph.mode == CALL_GRAPH_LBR && !e->call_graph.mode && !event_is_hardware(e))
		graph.mode = CALL_GRAPH_FP;
	return graph;
}

static int ask_for_dumps(struct perf_event_attr *attr, uint32_t bytes, struct error *err)
{
	if (!attr->sample_regs_user || !arch_regs_native()) {
		uint64_t all;

		if (regs_parse(NULL, &all, err))
			return -1;
		attr->sample_regs_user = all;
	}
	/* No stack can be unwound without these two. */
	attr->sample_regs_user |= 1ULL << arch_regs_native()->ip | 1ULL << arch_regs_native()->sp;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = 1;
	attr->sample_stack_user = bytes;
	return 0;
}

static int ask_for_unwinding(struct event *e, struct error *err)
{
	const char *obstacle = e->attr.sample_regs_user ? "keeps no registers for --user-regs"
			       : !arch_regs_native()	? "does not know this architecture"
			       : e->reads_group		? "cannot unwind for a group that has :S"
							: NULL;

	if (obstacle)
		return fail_usage(err, "--stacks %s. Use --call-graph dwarf or -g.", obstacle);
	e->attr.exclude_callchain_user = e->unwinds = true;
	return 0;
}

/* The chain keeps its part in user mode, which has the sample's own address there. */
static int ask_for_lbr_calls(struct event *e, struct error *err)
{
	if (e->attr.branch_sample_type)
		return fail_usage(err, "--call-graph lbr needs the branch stack for itself. Leave "
				       "out -b and -j, or use --stacks.");
	e->attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				     PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
	return 0;
}

static int set_call_graph(struct event *e, const struct sampling *s, struct error *err)
{
	struct call_graph graph = call_graph_of(e, s);
	struct perf_event_attr *attr = &e->attr;

	attr->sample_regs_user = s->user_regs;
	if (graph.mode >= CALL_GRAPH_FP) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = graph.max_frames;
		attr->exclude_callchain_kernel |= s->user_chains_only;
		attr->exclude_callchain_user |= s->kernel_chains_only;
	}
	if (graph.mode > CALL_GRAPH_FP && e->call_graph.max_frames)
		notice("max-stack= limits only the kernel's part of the stacks of %s. To limit all "
		       "of it, use -g, or `umrec report --max-stack`.",
		       e->name);
	if ((graph.mode == CALL_GRAPH_UNWIND && ask_for_unwinding(e, err)) ||
	    (graph.mode == CALL_GRAPH_DWARF && ask_for_dumps(attr, graph.stack_bytes, err)) ||
	    (graph.mode == CALL_GRAPH_LBR && ask_for_lbr_calls(e, err)))
		return -1;
	if (attr->sample_regs_user)
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	return 0;
}

/* What every event in a ring must agree on. */
static void set_common(struct event *e, const struct sampling *s)
{
	struct perf_event_attr *attr = &e->attr;

	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			     PERF_SAMPLE_TIME | (s->fields & PERF_SAMPLE_CPU);
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    PERF_FORMAT_ID | READ_FORMAT_LOST;
	attr->use_clockid = s->clock != CLOCK_PERF;
	attr->clockid = attr->use_clockid ? s->clock : 0;
	if (!e->modes_given && (s->user_only || s->kernel_only)) {
		attr->exclude_kernel = attr->exclude_hv = s->user_only;
		attr->exclude_user = s->kernel_only;
		e->modes_given = true;
	}
}

static int configure(struct event *e, const struct sampling *s, uint64_t max_rate,
		     struct error *err)
{
	struct perf_event_attr *attr = &e->attr;
	bool hardware = event_is_hardware(e);

	set_common(e, s);
	if (e->role == ROLE_HELPER)
		return 0;
	if (e->is_follower) {
		attr->sample_period = attr->freq = attr->branch_sample_type = 0;
		return 0;
	}
	if (set_rate(e, s, max_rate, err))
		return -1;
	if (e->reads_group)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (event_is_fault(e))
		attr->sample_type |= PERF_SAMPLE_ADDR;
	if (e->role == ROLE_COMPLETION) {
		/* These two describe the page tables, so they are right only after the fault. */
		attr->sample_type |=
			PERF_SAMPLE_DATA_PAGE_SIZE | (s->fields & PERF_SAMPLE_PHYS_ADDR);
		return 0;
	}
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (e->role == ROLE_SCHEDULING && attr->type == PERF_TYPE_SOFTWARE)
		return set_call_graph(e, s, err);
	if (e->role == ROLE_RESIDENT || e->role == ROLE_SCHEDULING || e->role == ROLE_SWITCHES)
		return 0;
	/* -P must not undo a fixed period, which readers know anyway. */
	attr->sample_type |= s->fields & ~(uint64_t)(hardware ? 0 : PERF_SAMPLE_PERIOD);
	if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_WEIGHT; /* the kernel takes only one */
	if (hardware && !e->memory_only && (s->fields & PERF_SAMPLE_ADDR))
		attr->sample_type |= PERF_SAMPLE_DATA_SRC;
	if (hardware && (attr->precise_ip || e->max_precise) && !attr->exclude_host)
		attr->exclude_guest = 1;
	if (hardware && !e->branches_given && e->role == ROLE_SAMPLES)
		attr->branch_sample_type = s->branches;
	return set_call_graph(e, s, err);
}

static int check_branches(const struct event_list *list, const struct sampling *s,
			  struct error *err)
{
	bool has_hardware = false;

	array_for_each (e, list) {
		if (e->attr.branch_sample_type && !event_is_hardware(e))
			return fail_usage(
				err,
				"%s cannot have branch stacks, which only hardware events "
				"have. Try -e cycles.",
				e->name);
		has_hardware |= event_is_hardware(e) && !e->is_follower;
	}
	if (!has_hardware && (s->branches || s->call_graph.mode == CALL_GRAPH_LBR))
		return fail_usage(err, "%s a hardware event. Add one, such as -e cycles.",
				  s->branches ? "-b and -j need" : "--call-graph lbr needs");
	return 0;
}

static void add_sideband(struct event_list *list, const struct sampling *s)
{
	bool addresses = false;
	struct event *e;

	array_for_each (other, list)
		addresses |= other->attr.sample_type & PERF_SAMPLE_ADDR;
	add_software(list, "side-band", PERF_COUNT_SW_DUMMY, ROLE_SIDEBAND);
	e = &list->items[list->len - 1];
	e->modes_given = true;
	set_common(e, s);
	e->attr.sample_period = 1;
	e->attr.exclude_kernel = e->attr.exclude_hv = 1;
	e->attr.mmap = e->attr.mmap2 = e->attr.build_id = 1;
	e->attr.comm = e->attr.comm_exec = e->attr.task = 1;
	e->attr.mmap_data = addresses;
}

int event_list_configure(struct event_list *list, const struct sampling *sampling,
			 uint64_t max_rate, struct error *err)
{
	bool details = !list->len || sampling->populated || sampling->completions,
	     every_fault = false;

	if (!list->len)
		add_software(list, "page-faults", PERF_COUNT_SW_PAGE_FAULTS, ROLE_SAMPLES);
	for (size_t i = 0, asked = list->len; i < list->len; i++) {
		struct event *e = &list->items[i];

		e->is_follower = e->leader != i && list->items[e->leader].reads_group;
		if (configure(e, sampling, max_rate, err))
			return -1;
		e->is_grouped = e->leader != i || (i + 1 < list->len && e[1].leader == i);
		every_fault |= event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) && event_is_exact(e);
		/* Sampled apart, a fault and its completion would seldom both be kept. */
		if (i + 1 == asked && details && every_fault)
			add_fault_details(list, sampling);
	}
	if (sampling->populated && !every_fault)
		return fail_usage(
			err, "--populated needs every page fault. Leave out -c and -F, and with -e "
			     "add page-faults/period=1/.");
	add_sideband(list, sampling);
	return check_branches(list, sampling, err);
}

struct perf_event_attr event_dump_attr(const struct event *e)
{
	struct perf_event_attr attr = e->attr;
	struct error unused;
	uint64_t all;

	if (event_dumps_apart(e))
		attr.sample_type &= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = UNWOUND_DUMP_BYTES;
	if (!regs_parse(NULL, &all, &unused))
		attr.sample_regs_user = all;
	return attr;
}

char *event_describe(const struct event *e)
{
	const struct perf_event_attr *a = &e->attr;
	const struct {
		const char *name;
		uint64_t value;
	} fields[] = {
		{ "config1", a->config1 },
		{ "config2", a->config2 },
		{ "sample_regs_user", a->sample_regs_user },
		{ "sample_stack_user", a->sample_stack_user },
		{ "sample_max_stack", a->sample_max_stack },
		{ "branch_sample_type", a->branch_sample_type },
		{ "bp_type", a->bp_type },
		{ "precise_ip", a->precise_ip },
		{ "pinned", a->pinned },
		{ "exclude_user", a->exclude_user },
		{ "exclude_kernel", a->exclude_kernel },
		{ "exclude_hv", a->exclude_hv },
		{ "exclude_guest", a->exclude_guest },
		{ "exclude_callchain_user", a->exclude_callchain_user },
		{ "exclude_callchain_kernel", a->exclude_callchain_kernel },
		{ "clockid", a->clockid },
	};
	struct buffer line = { 0 };

	buffer_printf(&line, "%s: type=%u config=%#llx %s=%llu sample_type=%#llx", e->name, a->type,
		      a->config, a->freq ? "freq" : "period", a->sample_period, a->sample_type);
	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		if (fields[i].value)
			buffer_printf(&line,
				      fields[i].value < 10 ? " %s=%" PRIu64 : " %s=%#" PRIx64,
				      fields[i].name, fields[i].value);
	}
	if (e->filter)
		buffer_printf(&line, " filter=%s", e->filter);
	return buffer_string(&line);
}
