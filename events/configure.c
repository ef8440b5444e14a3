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
		if (event_is_software(&list->items[i], PERF_COUNT_SW_PAGE_FAULTS))
			list->items[i].attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
	}
}

static void set_rate(struct event *e, const struct sampling *s, uint64_t max_rate)
{
	struct perf_event_attr *attr = &e->attr;
	bool tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	bool chosen = attr->sample_period || s->frequency;

	if (!attr->sample_period) {
		attr->freq = s->frequency || (!s->period && !tracepoint && !event_is_fault(e));
		if (attr->freq)
			attr->sample_freq = s->frequency ? s->frequency : DEFAULT_FREQUENCY;
		else
			attr->sample_period = s->period ? s->period : 1;
	}
	if (attr->freq && attr->sample_freq > max_rate) {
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
}

static int set_call_graph(struct event *e, const struct sampling *s, struct error *err)
{
	struct call_graph graph = e->call_graph.mode ? e->call_graph : s->call_graph;
	struct perf_event_attr *attr = &e->attr;

	attr->sample_regs_user = s->user_regs;
	if (graph.mode == CALL_GRAPH_FP) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = graph.max_frames;
		/* A leaf function has its caller in that register, and not in a frame. */
		if (arch_regs_native() && arch_regs_native()->link)
			attr->sample_regs_user |= 1ULL << arch_regs_native()->link;
	} else if (graph.mode == CALL_GRAPH_UNWIND) {
		if (s->user_regs || !arch_regs_native())
			return fail_usage(err, "--stacks %s. Use --call-graph dwarf or -g.",
					  s->user_regs ? "keeps no registers for --user-regs"
						       : "does not know this architecture");
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_user = e->unwinds = true;
	} else if (graph.mode == CALL_GRAPH_DWARF) {
		uint64_t all;

		if (regs_parse(NULL, &all, err))
			return -1;
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER;
		attr->exclude_callchain_user = 1;
		attr->sample_stack_user =
			e->call_graph.stack_bytes ? e->call_graph.stack_bytes : graph.stack_bytes;
		/* No stack can be unwound without these two. */
		attr->sample_regs_user |= 1ULL << arch_regs_native()->ip;
		attr->sample_regs_user |= 1ULL << arch_regs_native()->sp;
		if (!s->user_regs)
			attr->sample_regs_user = all;
	}
	if (attr->sample_regs_user)
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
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
	bool hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;

	set_common(e, s);
	if (e->role == ROLE_HELPER)
		return 0;
	set_rate(e, s, max_rate);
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
	return set_call_graph(e, s, err);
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
	return 0;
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
		{ "precise_ip", a->precise_ip },
		{ "pinned", a->pinned },
		{ "exclude_user", a->exclude_user },
		{ "exclude_kernel", a->exclude_kernel },
		{ "exclude_hv", a->exclude_hv },
		{ "exclude_guest", a->exclude_guest },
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
	return buffer_string(&line);
}
