#include "record/capture/capture.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "events/configure.h"
#include "events/group_reads.h"
#include "format/shortfall.h"
#include "record/plan/refusal.h"

#define ATTACH_TRIES 8

static void add_readers(struct capture *c)
{
	const struct capture_options *o = &c->options;

	c->reader_count = o->plan->readers.len;
	c->readers = pages_alloc(c->reader_count * sizeof(*c->readers));
	for (size_t i = 0; i < c->reader_count; i++) {
		struct reader *r = &c->readers[i];
		struct sink_options sink = o->sink;

		r->shared = &c->shared;
		lock_init_inheriting(&r->lock);
		r->place = &o->plan->readers.items[i];
		sink.bytes = o->plan->sink_bytes;
		sink.node = r->place->node;
		r->drain = (struct drain){
			.layouts = o->layouts,
			.event_count = o->events->len,
			.sink = sink_open(&sink),
			.chunk_bytes = sink_chunk_bytes(sink.bytes),
			.stack_tree = event_list_has_stack_tree(o->events),
			.discard = o->discard,
			.code = o->code,
			.hits.queue = o->code ? &o->code->hits : NULL,
		};
		/* The items point into themselves, so the array must never move. */
		r->cpus.cap = cpumask_count(&r->place->cpus);
		r->cpus.items = xcalloc(r->cpus.cap, sizeof(*r->cpus.items));
		cpumask_for_each (cpu, &r->place->cpus) {
			struct cpu_events *events = &r->cpus.items[r->cpus.len++];

			cpu_events_init(events, &c->setup, cpu);
			events->preempted_at_once = o->plan->priority &&
						    cpumask_count(&r->place->affinity) == 1 &&
						    cpumask_has(&r->place->affinity, cpu);
		}
	}
}

static void add_unwinders(struct capture *c)
{
	const struct capture_options *o = &c->options;
	const struct arch_regs *arch = arch_regs_native();
	size_t queue_bytes = MAX(4 * o->plan->ring_bytes, MIB);
	bool has_dumps = false;

	for (size_t i = 0; i < o->events->len; i++) {
		const struct event *e = &o->events->items[i];
		struct perf_event_attr attr = e->unwinds ? event_dump_attr(e) : e->attr;

		sample_layout_init(&c->dump_layouts[i], &attr, arch ? arch->sp : -1);
		has_dumps |= e->unwinds &&
			     route_of(&o->plan->request.routes, o->events, i) == ROUTE_PERF;
	}
	if (!event_list_unwinds(o->events))
		return;
	unwinders_init(&c->unwinders, unwinders_needed(o->plan->bound_cpus), o->clock,
		       &o->layouts[o->events->len - 1]);
	c->unwinders.is_eager = o->plan->priority;
	c->unwinders.cache = c->bpf.loaded.rules;
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (cpu, &c->readers[i].cpus) {
			sideband_feed_init(&cpu->sideband.feed, &c->unwinders.programs);
			unwinders_serve(&c->unwinders, &cpu->unwound, queue_bytes);
			cpu->samples.dumps.queue = has_dumps ? &cpu->unwound : NULL;
		}
	}
}

static void close_cpus(struct capture *c)
{
	task_events_close(&c->tasks);
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (events, &c->readers[i].cpus)
			cpu_events_close(events);
	}
}

static int open_cpus(struct capture *c, struct error *err)
{
	const struct capture_options *o = &c->options;
	struct refusal refusal;
	bool any;

	close_cpus(c);
	if (cpu_setup_open_task_events(&c->setup, &c->tasks, &refusal))
		return refusal_explain(&refusal, &o->events->items[refusal.event], o->machine,
				       false, err);
	any = c->tasks.counters.len;
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (events, &c->readers[i].cpus) {
			if (cpu_events_open(events, &refusal))
				return refusal_explain(&refusal, &o->events->items[refusal.event],
						       o->machine, o->target->cpu_wide, err);
			any |= cpu_events_are_sampled(events);
		}
	}
	if (any || (o->target->starts_on_exec && !o->target->tasks.len))
		return 0;
	if (o->target->cpu_wide)
		return fail_usage(
			err, "none of the events exists on those CPUs. Choose others with -C.");
	return fail(err, "nothing is left to record: the target has ended.");
}

/*
 * A thread that starts while the events are being opened may have inherited some of them. Opening
 * them for it would then count it twice, and not doing so might miss it. So start afresh.
 */
static int attach(struct capture *c, struct error *err)
{
	size_t fresh = 0;

	for (int i = 0; i < ATTACH_TRIES; i++) {
		if (open_cpus(c, err))
			return -1;
		fresh = target_rescan(c->options.target);
		if (!fresh)
			return 0;
	}
	warning("%zu thread%s started while umrec was attaching, and may be missing from the "
		"recording. To be sure of every thread, record with -a.",
		fresh, plural(fresh));
	return 0;
}

static int map_cpus(struct capture *c)
{
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (events, &c->readers[i].cpus) {
			int rc = cpu_events_map(events);

			if (rc)
				return rc;
		}
	}
	return 0;
}

/* Loads the BPF program if the plan wants it, and plans again if that fails. */
static int load_bpf(struct capture *c, struct error *err)
{
	const struct capture_options *o = &c->options;
	struct error why;

	if (!o->plan->request.routes.uses_bpf ||
	    !bpf_events_load(&c->bpf, o->events, &o->plan->request.routes, &o->target->sampled,
			     o->plan->ring_bytes, &why))
		return 0;
	c->bpf.slots = 0;
	return plan_fall_back(o->plan, why.text, err);
}

/* Returns the layouts in which the kernel writes for leaders that have :S, or NULL without any. */
static struct sample_layout *group_layouts_of(const struct event_list *events)
{
	struct sample_layout *layouts = NULL;

	for (size_t i = 0; i < events->len; i++) {
		struct perf_event_attr attr = events->items[i].attr;

		if (!events->items[i].reads_group)
			continue;
		layouts = layouts ? layouts : xcalloc(events->len, sizeof(*layouts));
		group_reads_open_attr(&events->items[i], &attr);
		sample_layout_init(&layouts[i], &attr, -1);
	}
	return layouts;
}

int capture_open(struct capture *c, const struct capture_options *options, struct error *err)
{
	*c = (struct capture){
		.options = *options,
		.setup = { .events = options->events,
			   .target = options->target,
			   .plan = options->plan,
			   .clock = options->clock,
			   .tasks = &c->tasks,
			   .delayed = event_set_is_empty(&options->request->enabled) },
		.shared = { .setup = &c->setup,
			    .topology = options->topology,
			    .clock = options->clock,
			    .priority = options->plan->priority,
			    .request = options->request,
			    .stop_fd = eventfd(0, EFD_CLOEXEC),
			    .notify_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
	};
	c->tasks.bpf = &c->bpf;
	if (load_bpf(c, err))
		return -1;
	c->setup.dump_layouts = c->dump_layouts =
		xcalloc(options->events->len, sizeof(*c->dump_layouts));
	c->setup.group_layouts = c->group_layouts = group_layouts_of(options->events);
	/* io_uring goes first: once the perf rings are charged to this user, it may be refused. */
	add_readers(c);
	add_unwinders(c);
	if (c->shared.stop_fd < 0 || c->shared.notify_fd < 0)
		return fail(err, "out of file descriptors. Raise `ulimit -n`.");
	for (;;) {
		int rc;

		if (attach(c, err))
			return -1;
		rc = map_cpus(c);
		if (!rc)
			return 0;
		if (rc != -EPERM && rc != -ENOMEM)
			return fail(err,
				    "cannot set up the kernel's rings: %s. Try fewer events, or a "
				    "smaller -m.",
				    strerror(-rc));
		if (plan_shrink(options->plan, err))
			return -1;
	}
}

int capture_start(struct capture *c, struct error *err)
{
	c->shared.may_park = watcher_can_follow_cpus(c->options.target->cpu_wide);
	for (; c->started < c->reader_count; c->started++) {
		int rc = reader_start(&c->readers[c->started]);

		if (rc)
			return fail(
				err,
				"cannot start reader %zu of %zu: %s. Raise `ulimit -u`, or give "
				"fewer --threads.",
				c->started + 1, c->reader_count, strerror(-rc));
	}
	return watcher_start(&c->watcher, c->readers, c->reader_count, err);
}

/* While the watching event is off, code can be replaced unseen, so its ranges must be learned anew.
 */
static void trust_ranges(struct capture *c, const struct event_set *enabled)
{
	struct bpf_control *control = c->bpf.loaded.control;

	if (control)
		control->epoch = c->bpf.watcher >= 0 && event_set_has(enabled, c->bpf.watcher)
					 ? ++c->epochs
					 : 0;
}

void capture_enable(struct capture *c)
{
	const struct event_set *enabled = &c->options.request->enabled;

	if (c->options.target->starts_on_exec)
		c->tasks.enabled = *enabled;
	else
		task_events_switch(&c->tasks, enabled, true);
	trust_ranges(c, enabled);
}

void capture_note_snapshot(struct capture *c, const struct sideband *record, uint64_t time)
{
	if (c->unwinders.threads)
		programs_note_snapshot(&c->unwinders.programs, record, time);
}

int capture_start_unwinding(struct capture *c, struct error *err)
{
	return unwinders_start(&c->unwinders, err);
}

void capture_send_request(struct capture *c)
{
	struct request *request = c->options.request;

	trust_ranges(c, &request->enabled);
	task_events_switch(&c->tasks, &request->enabled, true);
	request->serial++;
	capture_wake(c);
}

void capture_wake(const struct capture *c)
{
	for (size_t i = 0; i < c->started; i++)
		reader_wake(&c->readers[i]);
}

bool capture_has_acked(const struct capture *c)
{
	for (size_t i = 0; i < c->started; i++) {
		if (c->readers[i].acked != c->shared.request->serial)
			return false;
	}
	return true;
}

void capture_stop(struct capture *c)
{
	if (c->options.request->stop)
		return;
	task_events_switch(&c->tasks, &(struct event_set){ 0 },
			   !capture_reached(c, READER_TARGET_GONE));
	c->options.request->stop = true;
	eventfd_write(c->shared.stop_fd, 1);
}

void capture_close(struct capture *c)
{
	if (!c->readers)
		return;
	capture_stop(c);
	/* The readers wait for their stacks, even after a failure. */
	if (!c->unwinders.started)
		unwinders_start(&c->unwinders, &(struct error){ 0 });
	watcher_join(&c->watcher);
	for (size_t i = 0; i < c->started; i++)
		pthread_join(c->readers[i].thread, NULL);
	unwinders_stop(&c->unwinders);
	task_events_close(&c->tasks);
	for (size_t i = 0; i < c->reader_count; i++) {
		struct reader *r = &c->readers[i];

		array_for_each (events, &r->cpus)
			cpu_events_fini(events);
		array_free(&r->cpus);
		sink_close(r->drain.sink);
		free(r->report.status.affinity);
	}
	pages_free(c->readers, c->reader_count * sizeof(*c->readers));
	c->readers = NULL;
	unwinders_close(&c->unwinders);
	bpf_program_unload(&c->bpf.loaded);
	free(c->dump_layouts);
	free(c->group_layouts);
	close(c->shared.stop_fd);
	close(c->shared.notify_fd);
	c->shared.notify_fd = -1;
}

bool capture_reached(const struct capture *c, enum reader_state state)
{
	for (size_t i = 0; i < c->started; i++) {
		if (reader_state(&c->readers[i]) < state)
			return false;
	}
	return true;
}

struct capture_progress capture_progress(const struct capture *c)
{
	struct capture_progress sum = { .watermark = UINT64_MAX };

	for (size_t i = 0; i < c->reader_count; i++) {
		const struct reader *r = &c->readers[i];
		uint64_t watermark = atomic_load_explicit(&r->watermark, memory_order_acquire);

		sum.samples += atomic_load_explicit(&r->samples, memory_order_acquire);
		sum.lost += atomic_load_explicit(&r->lost, memory_order_acquire);
		sum.watermark = MIN(sum.watermark, watermark);
	}
	return sum;
}

struct capture_totals capture_totals(const struct capture *c)
{
	size_t count = c->options.events->len;
	struct capture_totals sum = { .events = xcalloc(count, sizeof(*sum.events)) };

	for (size_t i = 0; i < c->reader_count; i++) {
		const struct reader *r = &c->readers[i];

		array_for_each (events, &r->cpus) {
			for (size_t e = 0; e < count; e++) {
				struct ledger_entry entry = events->ledger.entries[e];

				ledger_entry_set_due(&entry, &events->ledger.entries[count - 1]);
				ledger_entry_add(&sum.events[e], &entry);
			}
			for (int s = SOURCE_SIDEBAND + 1; s < CPU_SOURCES; s++)
				sum.lost_in_gaps += events->sources[s]->stream.lost;
			sum.sideband_lost += events->sideband.source.stream.lost;
			sum.sample_gaps += events->ledger.sample_gaps;
			sum.offline_gaps += events->ledger.offline_gaps;
			sum.processes += events->ledger.processes;
			sum.execs += events->ledger.execs;
			sum.marker_loads += events->ledger.marker_loads;
		}
		sum.stalled_ns = MAX(sum.stalled_ns, r->status.stalled_ns);
	}
	return sum;
}
