#include "record/capture/capture.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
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
		r->place = &o->plan->readers.items[i];
		sink.bytes = o->plan->sink_bytes;
		sink.node = r->place->node;
		r->drain = (struct drain){
			.layouts = o->layouts,
			.event_count = o->events->len,
			.sink = sink_open(&sink),
			.chunk_bytes = sink_chunk_bytes(sink.bytes),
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

static void close_cpus(struct capture *c)
{
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (events, &c->readers[i].cpus)
			cpu_events_close(events);
	}
}

static int open_cpus(struct capture *c, struct error *err)
{
	const struct capture_options *o = &c->options;
	struct refusal refusal;
	bool any = false;

	close_cpus(c);
	c->setup.ring_bytes = o->plan->ring_bytes;
	c->setup.sideband_ring_bytes = o->plan->sideband_ring_bytes;
	for (size_t i = 0; i < c->reader_count; i++) {
		array_for_each (events, &c->readers[i].cpus) {
			if (cpu_events_open(events, &refusal))
				return refusal_explain(&refusal, &o->events->items[refusal.event],
						       o->machine, o->target->cpu_wide, err);
			any |= cpu_events_are_sampled(events);
		}
	}
	if (any)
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

int capture_open(struct capture *c, const struct capture_options *options, struct error *err)
{
	*c = (struct capture){
		.options = *options,
		.setup = { .events = options->events,
			   .target = options->target,
			   .delayed = event_set_is_empty(&options->request->enabled) },
		.shared = { .setup = &c->setup,
			    .topology = options->topology,
			    .clock = options->clock,
			    .priority = options->plan->priority,
			    .request = options->request,
			    .stop_fd = eventfd(0, EFD_CLOEXEC),
			    .notify_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
	};
	/* io_uring goes first: once the perf rings are charged to this user, it may be refused. */
	add_readers(c);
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
	for (; c->started < c->reader_count; c->started++) {
		int rc = reader_start(&c->readers[c->started]);

		if (rc)
			return fail(
				err,
				"cannot start reader %zu of %zu: %s. Raise `ulimit -u`, or give "
				"fewer --threads.",
				c->started + 1, c->reader_count, strerror(-rc));
	}
	return 0;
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
	c->options.request->stop = true;
	eventfd_write(c->shared.stop_fd, 1);
}

void capture_close(struct capture *c)
{
	if (!c->readers)
		return;
	capture_stop(c);
	for (size_t i = 0; i < c->reader_count; i++) {
		struct reader *r = &c->readers[i];

		if (i < c->started)
			pthread_join(r->thread, NULL);
		array_for_each (events, &r->cpus)
			cpu_events_fini(events);
		array_free(&r->cpus);
		sink_close(r->drain.sink);
		free(r->report.status.affinity);
	}
	pages_free(c->readers, c->reader_count * sizeof(*c->readers));
	c->readers = NULL;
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
			for (size_t e = 0; e < count; e++)
				ledger_entry_add(&sum.events[e], &events->ledger.entries[e]);
			for (int s = SOURCE_SIDEBAND + 1; s < CPU_SOURCES; s++)
				sum.lost_in_gaps += events->sources[s]->stream.lost;
			sum.sideband_lost += events->sideband.source.stream.lost;
			sum.sample_gaps += events->ledger.sample_gaps;
			sum.offline_gaps += events->ledger.offline_gaps;
			sum.processes += events->ledger.processes;
			sum.execs += events->ledger.execs;
		}
		sum.stalled_ns = MAX(sum.stalled_ns, r->status.stalled_ns);
	}
	return sum;
}
