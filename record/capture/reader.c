#include "record/capture/reader.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "record/capture/priority.h"

#define TICK_NS (250 * NS_PER_MS)
#define CHECKPOINT_NS (750 * NS_PER_MS) /* and then at the next tick: within a second */
/* Ticks start short, so that the files of a brief command are seen while it still runs. */
#define FIRST_TICK_NS (8 * NS_PER_MS)
#define OFFLINE_TICK_NS (50 * NS_PER_MS)
#define BACKLOG_TICK_NS (2 * NS_PER_MS)

/* A reader that waits for an unwinder looks ever less often, to leave it the CPU. */
#define FIRST_POLL_US 200
#define LONGEST_POLL_US 10000

#define STACK_BYTES (512 * KIB)

/* A descriptor for each reader would do too, but large machines are short of those. */
#define WAKE_SIGNAL SIGURG

#define SETTLE_TRIES 16

static uint64_t now(const struct reader *r)
{
	return record_clock_now(r->shared->clock);
}

static void set_state(struct reader *r, enum reader_state state)
{
	int notify_fd = r->shared->notify_fd;

	atomic_store_explicit(&r->state, state, memory_order_release);
	eventfd_write(notify_fd, 1);
}

static void set_activity(struct reader *r, enum reader_activity activity)
{
	atomic_store_explicit(&r->activity, activity, memory_order_relaxed);
	atomic_fetch_add_explicit(&r->steps, 1, memory_order_relaxed);
}

static void go_home(const struct reader *r)
{
	if (!r->is_displaced)
		cpumask_set_affinity(&r->place->affinity);
}

/* With NULL for @which, it enables the side-band. */
static void enable_events(struct reader *r, const struct event_set *which)
{
	/* One request can miss a thread that is being created just then; a second catches it. */
	for (int round = 0; round < (r->shared->setup->target->cpu_wide ? 1 : 2); round++) {
		if (round)
			usleep(1000);
		array_for_each (cpu, &r->cpus)
			cpu_events_switch(cpu, which, true);
	}
}

static void start(struct reader *r)
{
	const struct reader_shared *shared = r->shared;
	struct cpumask workers = topology_housekeeping(shared->topology, r->place->node);
	char name[16];

	snprintf(name, sizeof(name), "umrec-rd%d", cpumask_next(&r->place->cpus, 0) % MAX_CPUS);
	pthread_setname_np(pthread_self(), name);
	r->tid = gettid();
	r->status.priority = priority_raise(shared->priority);
	go_home(r);
	sink_adopt(r->drain.sink, &workers);
	r->drain.scratch = pages_alloc(SCRATCH_BYTES);
	r->fds = xcalloc(r->cpus.len * CPU_POLLED + 1, sizeof(*r->fds));
	array_for_each (cpu, &r->cpus)
		cpu_events_start(cpu, &r->drain, now(r));
	r->enabled = shared->request->enabled;
	if (!shared->setup->target->starts_on_exec) {
		enable_events(r, NULL);
		enable_events(r, &r->enabled);
	}
	set_state(r, READER_RUNNING);
}

static void set_parked(struct reader *r, bool parked)
{
	pthread_mutex_lock(&r->lock);
	r->is_parked = parked;
	pthread_mutex_unlock(&r->lock);
}

/* Sleeps until a ring wants draining, at most for @ns. Returns false once told to stop. */
static bool wait_for_rings(struct reader *r, uint64_t ns)
{
	struct timespec timeout = { ns / NS_PER_S, ns % NS_PER_S };
	size_t count = r->cpus.len * CPU_POLLED;
	struct pollfd *entry = r->fds;
	sigset_t blocked;

	sigfillset(&blocked);
	sigdelset(&blocked, WAKE_SIGNAL);
	array_for_each (cpu, &r->cpus) {
		for (int i = 0; i < CPU_POLLED; i++)
			*entry++ = (struct pollfd){ cpu_events_poll_fd(cpu, i, false), POLLIN, 0 };
	}
	r->fds[count] = (struct pollfd){ r->shared->stop_fd, POLLIN, 0 };
	/* ppoll() refuses more entries than the descriptor limit; sleeping beats spinning then. */
	set_activity(r, READER_POLLING);
	if (ppoll(r->fds, count + 1, r->is_parked ? NULL : &timeout, &blocked) < 0 &&
	    errno != EINTR)
		usleep(1000);
	set_activity(r, READER_WORKING);
	if (r->is_parked)
		set_parked(r, false);
	return !r->shared->request->stop;
}

static void wait_for_output(struct reader *r)
{
	uint64_t before = clock_ns(CLOCK_MONOTONIC);

	set_activity(r, READER_WAITING);
	sink_wait(r->drain.sink);
	set_activity(r, READER_WORKING);
	r->status.stalled_ns += clock_ns(CLOCK_MONOTONIC) - before;
}

static void drain_rings(struct reader *r, bool all)
{
	uint64_t samples = 0, lost = 0;

	r->starved = false;
	array_for_each (cpu, &r->cpus) {
		struct pollfd *fds = &r->fds[(cpu - r->cpus.items) * CPU_POLLED];
		bool is_due = all;

		for (int i = 0; i < CPU_POLLED; i++) {
			is_due |= fds[i].revents != 0;
			if (fds[i].revents & (POLLHUP | POLLERR | POLLNVAL))
				cpu_events_poll_fd(cpu, i, true);
			fds[i].revents = 0;
		}
		r->starved |= is_due && cpu_events_drain(cpu);
		for (int i = SOURCE_SIDEBAND + 1; i < CPU_SOURCES; i++) {
			samples += cpu->sources[i]->stream.samples;
			lost += cpu->sources[i]->stream.lost;
		}
		if (cpu_ledger_is_crowded(&cpu->ledger))
			cpu_ledger_checkpoint(&cpu->ledger, r->drain.sink, now(r), false);
	}
	atomic_store_explicit(&r->samples, samples, memory_order_release);
	atomic_store_explicit(&r->lost, lost, memory_order_release);
}

/*
 * @drained_at is a time before the rings were last all drained. Returns whether everything is
 * written, and nothing has come since the last checkpoint.
 */
static bool checkpoint(struct reader *r, uint64_t drained_at)
{
	uint64_t watermark = drained_at, records = 0, before = r->records;
	bool complete = !r->starved, idle = true;

	array_for_each (cpu, &r->cpus) {
		complete &= !cpu_events_flush(cpu);
		cpu_events_read_counts(cpu, false);
		complete &= !cpu_ledger_checkpoint(&cpu->ledger, r->drain.sink, drained_at, false);
		watermark = MIN(watermark, stack_queue_oldest(&cpu->unwound));
		idle &= !cpu->offline_since && !cpu_events_fill(cpu) && cpu_events_are_quiet(cpu);
		for (size_t i = 0; i < cpu->ledger.event_count; i++)
			records += cpu->ledger.entries[i].samples;
	}
	hit_set_tick(&r->drain.hits);
	if (complete && watermark > WATERMARK_SLACK_NS)
		atomic_store_explicit(&r->watermark, watermark - WATERMARK_SLACK_NS,
				      memory_order_release);
	r->records = records;
	return complete && idle && records == before && !r->drain.hits.batch.hits.len;
}

static void end_offline_gap(struct cpu_events *cpu, uint64_t time)
{
	cpu_ledger_add_gap(
		&cpu->ledger,
		(struct gap){ .kind = GAP_OFFLINE, .start = cpu->offline_since, .end = time });
	cpu->offline_since = 0;
}

static void reopen(struct reader *r, struct cpu_events *cpu)
{
	struct refusal refusal;
	bool failed;

	pthread_mutex_lock(&r->lock);
	failed = cpu_events_open(cpu, &refusal) || cpu_events_map(cpu);
	if (failed)
		cpu_events_close(cpu);
	pthread_mutex_unlock(&r->lock);
	if (failed)
		return;
	cpu_events_switch(cpu, NULL, true);
	cpu_events_switch(cpu, &r->enabled, true);
	cpu_events_resume(cpu, now(r));
	end_offline_gap(cpu, now(r));
}

static void close_if_dead(struct reader *r, struct cpu_events *cpu)
{
	uint64_t died = cpu_events_check_life(cpu, now(r));

	if (!died || cpu_events_drain(cpu))
		return;
	cpu_events_read_counts(cpu, true);
	cpu_events_settle(cpu, died);
	pthread_mutex_lock(&r->lock);
	cpu_events_close(cpu);
	pthread_mutex_unlock(&r->lock);
	cpu->offline_since = died;
}

/* Returns whether any of the reader's CPUs is offline now. */
static bool follow_hotplug(struct reader *r)
{
	bool offline = false;

	array_for_each (cpu, &r->cpus) {
		if (r->shared->setup->target->cpu_wide && !cpu->offline_since)
			close_if_dead(r, cpu);
		if (cpu->offline_since)
			reopen(r, cpu);
		offline |= cpu->offline_since != 0;
	}
	/* The kernel unpins a thread whose CPUs have all gone, and does not pin it again. */
	if (!cpumask_has(&r->place->affinity, sched_getcpu()))
		go_home(r);
	return offline;
}

static void notice_target_gone(struct reader *r)
{
	if (r->shared->setup->target->cpu_wide || reader_state(r) != READER_RUNNING)
		return;
	array_for_each (cpu, &r->cpus) {
		if (cpu_events_has_tasks(cpu))
			return;
	}
	set_state(r, READER_TARGET_GONE);
}

/* From another CPU, an event can be caught between counting a fault and writing its sample. */
static void move_to(const struct reader *r, const struct cpu_events *cpu)
{
	struct cpumask own = { 0 };

	cpumask_add(&own, cpu->number);
	if (!r->is_displaced && cpumask_has(&cpu->setup->target->sampled, cpu->number) &&
	    sched_getcpu() != cpu->number &&
	    cpumask_has(&r->shared->topology->housekeeping, cpu->number))
		cpumask_set_affinity(&own);
}

/* With NULL for @which, the side-band stops too. */
static void disable_events(struct reader *r, const struct event_set *which)
{
	bool may_be_forking =
		!r->shared->setup->target->cpu_wide && reader_state(r) == READER_RUNNING;

	array_for_each (cpu, &r->cpus) {
		if (r->shared->setup->target->cpu_wide && !cpu->offline_since)
			close_if_dead(r, cpu);
	}
	for (int round = 0; round <= may_be_forking; round++) {
		if (round)
			usleep(1000);
		array_for_each (cpu, &r->cpus) {
			if (cpu_events_are_sampled(cpu))
				move_to(r, cpu);
			cpu_events_switch(cpu, which ? which : &r->enabled, false);
			if (!which)
				cpu_events_switch(cpu, NULL, false);
		}
	}
}

/* The CPUs before @cpu may already have written their last ledger for this output. */
static int drain_from(struct reader *r, struct cpu_events *cpu)
{
	int rc = 0;

	for (; cpu < r->cpus.items + r->cpus.len; cpu++)
		rc |= cpu_events_drain(cpu);
	return rc;
}

/*
 * Waits until the CPU's stack dumps are unwound. While the events run, more keep coming, so after
 * two rounds the queue is closed, and those few go without their stacks.
 */
static void wait_for_unwinder(struct reader *r, struct cpu_events *cpu)
{
	struct stack_queue *q = &cpu->unwound;

	for (int round = 0; q->memory && round < 3; round++) {
		q->is_closed = round == 2;
		drain_from(r, cpu);
		for (uint64_t end = q->head, us = FIRST_POLL_US; q->taken < end; us += us / 2) {
			us = MIN(us, LONGEST_POLL_US);
			set_activity(r, READER_WAITING);
			usleep(us);
			if (drain_from(r, cpu))
				wait_for_output(r);
		}
		set_activity(r, READER_WORKING);
	}
}

/* Empties the rings, and reads counts that match what they gave, though the events may be on. */
static void settle(struct reader *r, struct cpu_events *cpu, uint64_t stopped_at)
{
	wait_for_unwinder(r, cpu);
	for (int tries = 0; tries < SETTLE_TRIES; tries++) {
		while (cpu_events_drain(cpu))
			wait_for_output(r);
		cpu_events_read_counts(cpu, true);
		if (cpu_events_are_quiet(cpu))
			break;
		move_to(r, cpu);
	}
	cpu->unwound.is_closed = false;
	cpu_events_settle(cpu, stopped_at ? stopped_at : now(r));
}

static void observe_placement(struct reader *r, struct reader_status *status)
{
	struct cpumask affinity;
	unsigned int cpu, node;

	if (!cpumask_get_affinity(&affinity))
		status->affinity = cpumask_format(&affinity);
	if (!syscall(SYS_getcpu, &cpu, &node, NULL))
		status->node = node + 1;
	status->buffer_node = sink_node(r->drain.sink) + 1;
}

/* Gives the output its last chunks. @stopped_at is 0 if the events run on. */
static void leave_output(struct reader *r, uint64_t stopped_at)
{
	struct sink *sink = r->drain.sink;
	uint64_t end = stopped_at;

	array_for_each (cpu, &r->cpus) {
		settle(r, cpu, stopped_at);
		end = stopped_at ? stopped_at : now(r);
		if (cpu->offline_since) {
			end_offline_gap(cpu, end);
			cpu->offline_since = end;
		}
		while (cpu_events_flush(cpu) ||
		       cpu_ledger_checkpoint(&cpu->ledger, sink, end, true))
			wait_for_output(r);
	}
	go_home(r);
	r->report = (struct reader_report){ r->status, end };
	hit_set_end_part(&r->drain.hits);
	observe_placement(r, &r->report.status);
}

static void switch_events(struct reader *r, const struct event_set *wanted)
{
	struct event_set off;

	for (size_t i = 0; i < ARRAY_LEN(off.bits); i++)
		off.bits[i] = r->enabled.bits[i] & ~wanted->bits[i];
	if (!event_set_is_empty(&off))
		disable_events(r, &off);
	/* So that no gap reaches across a pause. */
	array_for_each (cpu, &r->cpus) {
		settle(r, cpu, 0);
		cpu_events_resume(cpu, now(r));
	}
	go_home(r);
	if (event_set_is_empty(&off))
		enable_events(r, wanted);
	r->enabled = *wanted;
}

static void answer_request(struct reader *r)
{
	const struct request *request = r->shared->request;
	uint32_t serial = atomic_load_explicit(&request->serial, memory_order_acquire);

	if (serial == atomic_load_explicit(&r->acked, memory_order_relaxed))
		return;
	if (request->output != sink_output(r->drain.sink)) {
		leave_output(r, 0);
		sink_redirect(r->drain.sink, request->output);
	} else {
		switch_events(r, &request->enabled);
	}
	atomic_store_explicit(&r->acked, serial, memory_order_release);
	eventfd_write(r->shared->notify_fd, 1);
}

static void run(struct reader *r)
{
	uint64_t time = clock_ns(CLOCK_MONOTONIC), next_tick = time;
	uint64_t next_checkpoint = time + CHECKPOINT_NS, tick = FIRST_TICK_NS;
	unsigned int idle_checkpoints = 0;

	for (;;) {
		uint64_t until = next_tick, drained_at;

		if (sink_advance(r->drain.sink))
			until = MIN(until, time + BACKLOG_TICK_NS);
		else if (idle_checkpoints >= 2 && r->shared->may_park &&
			 sink_is_idle(r->drain.sink))
			set_parked(r, true);
		idle_checkpoints %= 2;
		if (r->starved)
			wait_for_output(r);
		if (!wait_for_rings(r, r->starved || until < time ? 0 : until - time))
			return;
		time = clock_ns(CLOCK_MONOTONIC);
		drained_at = time >= next_tick ? now(r) : 0;
		drain_rings(r, r->starved || drained_at);
		notice_target_gone(r);
		answer_request(r);
		if (!drained_at)
			continue;
		if (time >= next_checkpoint) {
			idle_checkpoints = checkpoint(r, drained_at) ? idle_checkpoints + 1 : 0;
			next_checkpoint = time + CHECKPOINT_NS;
		}
		/* Whatever kept the reader off its CPU may be over. If not, it is moved again. */
		if (idle_checkpoints && atomic_exchange(&r->is_displaced, false))
			go_home(r);
		next_tick = time + (follow_hotplug(r) ? OFFLINE_TICK_NS : tick);
		tick = MIN(2 * tick, TICK_NS);
	}
}

static void finish(struct reader *r)
{
	disable_events(r, NULL);
	leave_output(r, now(r));
	/* The kernel cancels the writes of a thread that exits. */
	set_activity(r, READER_WAITING);
	while (!sink_is_idle(r->drain.sink))
		sink_wait(r->drain.sink);
	pages_free(r->drain.scratch, SCRATCH_BYTES);
	free(r->fds);
	set_state(r, READER_DONE);
}

static void *reader_main(void *arg)
{
	start(arg);
	run(arg);
	finish(arg);
	return NULL;
}

static void just_wake(int number)
{
	(void)number;
}

void reader_wake(const struct reader *r)
{
	pthread_kill(r->thread, WAKE_SIGNAL);
}

int reader_start(struct reader *r)
{
	pthread_attr_t attr;
	sigset_t wake;
	int rc;

	/* The thread inherits this, and so gets the signal only while it sleeps. */
	sigemptyset(&wake);
	sigaddset(&wake, WAKE_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &wake, NULL);
	signal(WAKE_SIGNAL, just_wake);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	rc = pthread_create(&r->thread, &attr, reader_main, r);
	pthread_attr_destroy(&attr);
	return -rc;
}
