#include "record/plan/setup.h"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "events/filter.h"
#include "events/group_reads.h"
#include "events/open.h"
#include "events/regs.h"
#include "events/syntax/parse.h"
#include "events/syntax/precise.h"
#include "record/plan/ibs_probe.h"
#include "record/plan/memory_facts.h"
#include "record/plan/refusal.h"
#include "record/plan/resident_probe.h"
#include "record/plan/scheduling.h"

/* For the parts that are open at once. */
#define SERIES_DESCRIPTORS 12

void record_options_init(struct record_options *options)
{
	*options = (struct record_options){
		.output = "umrec.data",
		.sampling.clock = CLOCK_MONOTONIC_RAW,
		.resources.priority = PRIORITY_DEFAULT,
	};
}

void record_options_free(struct record_options *options)
{
	array_free(&options->events);
	array_free(&options->filters);
	array_free(&options->switch_ns);
	array_free(&options->target.pids);
	array_free(&options->target.tids);
}

/* -c and -F are then meant for the memory events, so the default faults keep their period. */
static int add_memory_events(struct event_list *events, const struct record_options *o,
			     struct sampling *sampling, struct error *err)
{
	if (!o->memory)
		return o->least_latency
			       ? fail_usage(err, "--ldlat is a setting of --mem. Give that too.")
			       : 0;
	sampling->completions |= !events->len;
	if (!events->len)
		event_list_add(events, "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS)
			->attr.sample_period = 1;
	if (event_list_add_memory(events, "/sys", o->least_latency,
				  !sampling->period && !sampling->frequency, err))
		return -1;
	array_for_each (e, events) {
		if (e->is_ibs && e->modes_given && (sampling->user_only || sampling->kernel_only))
			warning("IBS records both user and kernel mode on this kernel, in spite of "
				"--all-%s. "
				"Linux 6.14 can tell them apart.",
				sampling->user_only ? "user" : "kernel");
	}
	return 0;
}

/* --latency needs every fault, so -c and -F are meant for the other events. */
static void add_timed_faults(struct event_list *events)
{
	struct event *faults = NULL;

	array_for_each (e, events) {
		if (event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) && !e->attr.freq &&
		    e->attr.sample_period <= 1 &&
		    (e->reads_group || !events->items[e->leader].reads_group))
			faults = e;
	}
	if (!faults)
		faults = event_list_add(events, "page-faults", PERF_TYPE_SOFTWARE,
					PERF_COUNT_SW_PAGE_FAULTS);
	faults->attr.sample_period = 1;
}

/*
 * A filter is set before the recorder's other threads exist, so it knows those by their names. Each
 * has the main thread's name until it has given itself one.
 */
static char *filter_without_recorder(void)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	name[strcspn(name, "\"")] = '\0';
	return xasprintf("common_pid != %d && COMM != \"%s\" && !(COMM ~ \"umrec-*\")", getpid(),
			 name);
}

static int add_filters(struct event_list *events, size_t first, const struct record_options *o,
		       size_t arguments, struct error *err)
{
	char *not_ours = filter_without_recorder();
	int rc = 0;

	array_for_each (f, &o->filters) {
		if (!rc && f->events == arguments)
			rc = event_list_add_filter(
				events, first, f->expression ? f->expression : not_ours,
				f->expression ? "--filter" : "--exclude-perf", err);
	}
	free(not_ours);
	return rc;
}

static int parse_events(struct event_list *events, const struct record_options *o,
			struct error *err)
{
	if (add_filters(events, 0, o, 0, err))
		return -1;
	for (size_t i = 0; i < o->events.len; i++) {
		size_t first = events->len;

		if (event_list_parse(events, o->events.items[i], "/sys", err) ||
		    add_filters(events, first, o, i + 1, err))
			return -1;
	}
	return 0;
}

static int make_events(struct setup *s, const struct record_options *o, struct error *err)
{
	struct sampling sampling = o->sampling;
	struct error why;

	if (parse_events(&s->meta.events, o, err))
		return -1;
	if (sampling.completions)
		add_timed_faults(&s->meta.events);
	if (add_memory_events(&s->meta.events, o, &sampling, err))
		return -1;
	if (sampling.completions && s->meta.events.len == 1 &&
	    (sampling.frequency || sampling.period > 1))
		warning("-%c has no effect, because faults are timed only if all are recorded. "
			"Leave out --latency, or name another event with -e.",
			sampling.frequency ? 'F' : 'c');
	if ((sampling.scheduling || sampling.switches || sampling.populated) &&
	    !s->meta.events.len) {
		event_list_add(&s->meta.events, "page-faults", PERF_TYPE_SOFTWARE,
			       PERF_COUNT_SW_PAGE_FAULTS);
		sampling.completions = true;
	}
	if (sampling.scheduling)
		scheduling_add_events(&s->meta.events, &s->machine, target_is_cpu_wide(&o->target),
				      sampling.call_graph.mode > CALL_GRAPH_NONE);
	if (sampling.switches)
		scheduling_add_switches(&s->meta.events);
	if (sampling.populated && machine_permits(&s->machine, ACCESS_TRACEPOINTS))
		memory_facts_add_events(&s->meta.events);
	s->meta.populated = sampling.populated;
	if (sampling.populated &&
	    resident_probe(&sampling.resident_tracepoint, &s->meta.resident, &why)) {
		notice("--populated cannot measure here, because %s. Anonymous faults get their "
		       "page "
		       "size, and file faults no figure.",
		       why.text);
		sampling.resident_tracepoint = 0;
		s->meta.resident = (struct resident_fields){ 0 };
	}
	return event_list_configure(&s->meta.events, &sampling, s->machine.max_sample_rate, err);
}

int setup_check_events(const struct record_options *options, struct error *err)
{
	struct setup s = { 0 };
	int rc;

	machine_prepare(&s.machine);
	rc = make_events(&s, options, err);
	event_list_free(&s.meta.events);
	return rc;
}

/* CUDA's records need no perf event. Only the side-band's is kept, and is opened for no task. */
static void do_without_perf(struct setup *s, const char *why)
{
	struct event_list *events = &s->meta.events;
	struct event sideband = events->items[--events->len];

	notice("recording only the GPU's side, without samples or names for the CPU's code: %s",
	       why);
	event_list_free(events);
	sideband.leader = 0;
	*array_push(events) = sideband;
	s->target.tasks.len = 0;
	s->meta.populated = false;
	s->lacks_perf = true;
}

static int negotiate(struct setup *s, const struct record_options *o, struct error *err)
{
	struct event_list *events = &s->meta.events;
	struct refusal refusal = { .cpu = cpumask_next(&s->target.sampled, 0) };
	const struct arch_regs *arch = arch_regs_native();

	refusal.code = event_list_negotiate(events, &s->target.sampled, s->target.cpu_wide,
					    &refusal.event);
	group_reads_align(events);
	array_for_each (e, events) {
		char *text = event_describe(e);

		detail("%s", text);
		free(text);
	}
	if (refusal.code) {
		/* The user is told what the request needs, not what the last fallback did. */
		struct event *e = &events->items[refusal.event];

		e->attr.exclude_kernel |= !e->modes_given;
		refusal_explain(&refusal, e, &s->machine, s->target.cpu_wide, err);
		if (!o->clients.cuda || !s->target.starts_on_exec || o->events.len || o->memory ||
		    o->sampling.scheduling || o->sampling.switches)
			return -1;
		do_without_perf(s, err->text);
	}
	if (o->sampling.kernel_chains_only && events->items->attr.exclude_kernel)
		warning("--kernel-callchains gives no stacks, because %s is recorded in user mode "
			"only. Use -g, or record kernel mode with sudo.",
			events->items->name);
	array_for_each (e, events) {
		if (e->is_ibs && ibs_probe(e, s->target.cpu_wide, err))
			return -1;
	}
	s->meta.sp_register = arch ? arch->sp + 1 : 0;
	s->layouts = meta_layouts(&s->meta);
	return 0;
}

/* A command inherits our cpuset, which is what the kernel leaves of a request for every CPU. */
static void narrow_to_command(struct setup *s, const struct cpumask *allowed)
{
	struct cpumask cpuset;

	if (!cpumask_set_affinity(&s->topology.online) && !cpumask_get_affinity(&cpuset)) {
		topology_narrow(&s->topology, &cpuset);
		s->target.sampled = s->topology.watched;
	}
	cpumask_set_affinity(allowed);
	s->bound = *allowed;
	cpumask_intersect(&s->bound, &s->target.sampled);
}

static int choose_routes(struct routes *r, const struct setup *s, const struct record_options *o,
			 struct error *err)
{
	*r = (struct routes){
		.choice = o->resources.capture,
		.cpu_wide = s->target.cpu_wide,
		.sees_all_threads =
			s->target.cpu_wide
				? (size_t)cpumask_count(&s->target.sampled) == s->topology.cpus.len
				: !o->target.no_inherit && !o->target.tids.len,
	};
	/* The event that reveals replaced code is opened in one control group only. */
	r->sees_all_threads &= s->target.cgroup_fds.len <= 1;
	return routes_choose(r, &s->meta.events, &s->machine, err);
}

int setup_make(struct setup *s, const struct record_options *options, int command_pid,
	       struct error *err)
{
	int priority = options->resources.priority;
	struct cpumask allowed;
	struct routes routes;

	*s = (struct setup){ 0 };
	machine_prepare(&s->machine);
	cpumask_get_affinity(&allowed);
	topology_load(&s->topology, "/sys", &allowed);
	if (make_events(s, options, err) || target_open(&s->target, &options->target, command_pid,
							&s->topology.online, &s->meta.events, err))
		return -1;
	if (s->target.starts_on_exec)
		narrow_to_command(s, &allowed);
	if (negotiate(s, options, err) || choose_routes(&routes, s, options, err))
		return -1;
	if (priority > 0 && !machine_allows_priority(priority))
		return fail(err,
			    "no permission for real-time priority %d. Use sudo, raise `ulimit -r`, "
			    "or leave out -r.",
			    priority);
	if (record_clock_init(&s->clock, options->sampling.clock, err))
		return -1;
	s->machine.open_descriptors += s->target.cgroup_fds.len;
	if (rotation_has_parts(&options->rotation))
		s->machine.open_descriptors += SERIES_DESCRIPTORS;
	return plan_make(&s->plan,
			 &(struct plan_request){
				 .options = options->resources,
				 .machine = &s->machine,
				 .topology = &s->topology,
				 .events = &s->meta.events,
				 .sampled = &s->target.sampled,
				 .bound = s->target.starts_on_exec ? &s->bound : NULL,
				 .tasks = s->target.tasks.len,
				 .routes = routes,
			 },
			 err);
}

/* A task's event is enabled wherever the task runs, and is running only on its own CPU. */
void setup_note_escape(struct setup *s, const struct ledger_entry *sideband)
{
	uint64_t ran_ns = sideband->enabled_ns / s->topology.cpus.len;

	s->has_escaped =
		s->target.starts_on_exec && sideband->running_ns + NS_PER_MS < ran_ns - ran_ns / 50;
}

void setup_free(struct setup *s)
{
	event_list_free(&s->meta.events);
	schema_free(meta_schema, &s->meta);
	free(s->layouts);
	plan_free(&s->plan);
	target_close(&s->target);
	topology_free(&s->topology);
}

/* A command line can be megabytes long, and the metadata is written again and again. */
static char *command_text(char *const *argv)
{
	char *whole = text_join_command(argv), *start = xstrndup(whole, 16 * KIB);

	free(whole);
	return start;
}

static void describe_cpus(struct setup *s)
{
	array_for_each (place, &s->topology.cpus) {
		uint32_t reader = 0;

		while (!cpumask_has(&s->plan.readers.items[reader].cpus, place->cpu))
			reader++;
		*array_push(&s->meta.cpus) = (struct meta_cpu){
			.cpu = place->cpu,
			.node = place->node,
			.reader = reader,
			.sampled = cpumask_has(&s->target.sampled, place->cpu),
		};
	}
}

void setup_stamp(struct setup *s, const struct record_options *options, int command_pid)
{
	struct meta *m = &s->meta;
	struct utsname host = { 0 };

	uname(&host);
	m->umrec_version = xstrdup(UMREC_VERSION);
	m->hostname = xstrdup(host.nodename);
	m->kernel = xstrdup(host.release);
	m->machine = xstrdup(host.machine);
	m->command = options->target.command ? command_text(options->target.command) : NULL;
	m->invocation = command_text(options->argv);
	m->target = target_describe(&s->target);
	m->clock = xstrdup(record_clock_name(s->clock.id));
	m->command_pid = command_pid;
	m->page_bytes = s->machine.page_bytes;
	memory_facts_stamp(m, s->target.tasks.len ? MAX(s->target.tasks.items->tid, 0) : 0);
	m->readers = s->plan.readers.len;
	m->ring_bytes = s->plan.ring_bytes;
	m->sideband_ring_bytes = s->plan.sideband_ring_bytes;
	m->buffer_budget = s->plan.buffer_budget;
	m->max_sample_rate = s->machine.max_sample_rate;
	m->boot_id = file_read_text("/proc/sys/kernel/random/boot_id");
	m->command_is_target = s->target.starts_on_exec && !s->lacks_perf && !options->delay_ns &&
			       !options->switch_ns.len && !options->target.no_inherit &&
			       !options->control && !rotation_has_parts(&options->rotation);
	m->cpu_wide = s->target.cpu_wide;
	m->names_objects = options->clients.alloc || options->clients.cuda || options->memory;
	m->has_cuda = options->clients.cuda;
	m->uses_bpf = s->plan.request.routes.uses_bpf;
	m->capture_reason = xstrdup(s->plan.request.routes.why);
	describe_cpus(s);
	m->start = record_clock_pair(&s->clock);
}
