#include "record/capture/cpu_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/units.h"
#include "events/open.h"

/* More than two clocks drift apart between checks. */
#define LIFE_TOLERANCE_NS (20 * NS_PER_MS)

void cpu_events_init(struct cpu_events *st, const struct cpu_setup *setup, int cpu)
{
	*st = (struct cpu_events){
		.setup = setup,
		.cpu = cpu,
		.retired = xcalloc(setup->events->len, sizeof(*st->retired)),
		.skipped = xcalloc(setup->events->len, sizeof(*st->skipped)),
	};
	cpu_ledger_init(&st->ledger, cpu, setup->events->len);
}

void cpu_events_fini(struct cpu_events *st)
{
	cpu_events_close(st);
	for (int ring = 0; ring < RING_COUNT; ring++)
		stream_fini(&st->streams[ring]);
	cpu_ledger_fini(&st->ledger);
	free(st->retired);
	free(st->skipped);
}

static enum ring_id ring_of(const struct event *e)
{
	return e->role == ROLE_SIDEBAND ? RING_SIDEBAND : RING_SAMPLES;
}

static size_t ring_bytes(const struct cpu_events *st, enum ring_id ring)
{
	return ring == RING_SIDEBAND ? st->setup->sideband_ring_bytes : st->setup->ring_bytes;
}

static int open_counter(struct cpu_events *st, size_t index, const struct task *task, int leader_fd)
{
	const struct cpu_setup *setup = st->setup;
	const struct event *e = &setup->events->items[index];
	enum ring_id ring = ring_of(e);
	int cgroup = ring == RING_SAMPLES ? target_cgroup_fd(setup->target, index) : -1, fd;
	struct perf_event_attr attr = e->attr;
	uint64_t id;

	attr.disabled = e->leader == index;
	attr.inherit = task->inherit;
	attr.enable_on_exec = attr.disabled && setup->target->starts_on_exec &&
			      (ring == RING_SIDEBAND || !setup->delayed);
	/* Each wake-up costs as much as a dozen stack dumps, so they come as late as is safe. */
	attr.watermark = 1;
	attr.wakeup_watermark = ring_bytes(st, ring) / (st->preempted_at_once ? 2 : 4);
	fd = event_open(&attr, cgroup >= 0 ? cgroup : task->tid, st->cpu,
			attr.disabled ? -1 : leader_fd, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
	if (fd < 0)
		return fd;
	*array_push(&st->counters[ring]) = (struct counter){ fd, index };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return -errno;
	map_put(&st->ledger.events_by_id, id, index + 1);
	return fd;
}

static int open_task(struct cpu_events *st, const struct task *task, struct refusal *refusal)
{
	const struct event_list *events = st->setup->events;
	bool sampled = cpumask_has(&st->setup->target->sampled, st->cpu);
	int leader_fd = -1;

	for (size_t i = 0; i < events->len; i++) {
		const struct event *e = &events->items[i];
		int fd;

		if (ring_of(e) == RING_SAMPLES && !(sampled && event_runs_on(e, st->cpu)))
			continue;
		fd = open_counter(st, i, task, leader_fd);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0) {
			*refusal = (struct refusal){ fd, i, st->cpu, task->tid };
			return -1;
		}
		if (e->leader == i)
			leader_fd = fd;
	}
	return 0;
}

int cpu_events_open(struct cpu_events *st, struct refusal *refusal)
{
	array_for_each (task, &st->setup->target->tasks) {
		if (open_task(st, task, refusal))
			return -1;
	}
	return 0;
}

int cpu_events_map(struct cpu_events *st)
{
	for (int ring = 0; ring < RING_COUNT; ring++) {
		const struct counter_list *list = &st->counters[ring];
		int rc = 0;

		if (list->len)
			rc = perf_ring_map(&st->streams[ring].ring, list->items[0].fd,
					   ring_bytes(st, ring));
		for (size_t i = 1; i < list->len && !rc; i++) {
			if (ioctl(list->items[i].fd, PERF_EVENT_IOC_SET_OUTPUT, list->items[0].fd))
				rc = -errno;
		}
		if (rc)
			return rc;
	}
	return 0;
}

void cpu_events_close(struct cpu_events *st)
{
	for (int ring = 0; ring < RING_COUNT; ring++) {
		perf_ring_unmap(&st->streams[ring].ring);
		st->streams[ring].lost_ahead = 0;
		array_for_each (counter, &st->counters[ring])
			close(counter->fd);
		array_free(&st->counters[ring]);
		st->counters[ring].polled = 0;
	}
	map_free(&st->ledger.events_by_id);
	memcpy(st->retired, st->ledger.entries, st->ledger.event_count * sizeof(*st->retired));
	memset(st->skipped, 0, st->ledger.event_count * sizeof(*st->skipped));
	st->seen_at = 0;
}

void cpu_events_switch(struct cpu_events *st, enum ring_id ring, const struct event_set *which,
		       bool on)
{
	const struct counter_list *list = &st->counters[ring];

	/* Completions are last in the list. They go on first and off last, so no fault lacks one.
	 */
	for (size_t i = 0; i < list->len; i++) {
		const struct counter *c = &list->items[on ? list->len - 1 - i : i];

		if (st->setup->events->items[c->event].leader == c->event &&
		    (!which || event_set_has(which, c->event)))
			ioctl(c->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

int cpu_events_poll_fd(const struct cpu_events *st, enum ring_id ring)
{
	const struct counter_list *list = &st->counters[ring];

	return list->polled < list->len ? list->items[list->polled].fd : -1;
}

void cpu_events_hang_up(struct cpu_events *st, enum ring_id ring)
{
	st->counters[ring].polled++;
}

static void add_reading(struct ledger_entry *entry, int fd)
{
	struct event_reading reading;
	int rc = event_read(fd, &reading);

	if (rc) {
		entry->evicted |= rc == -ENODATA;
		entry->counted = entry->lost = UNKNOWN;
		return;
	}
	entry->counted = sum_known(entry->counted, reading.count);
	entry->lost = sum_known(entry->lost, reading.lost);
	entry->enabled_ns += reading.enabled_ns;
	entry->running_ns += reading.running_ns;
}

void cpu_events_read_counts(struct cpu_events *st)
{
	struct ledger_entry *entries = st->ledger.entries;

	for (size_t i = 0; i < st->ledger.event_count; i++) {
		entries[i].counted = st->retired[i].counted;
		entries[i].lost = st->retired[i].lost;
		entries[i].enabled_ns = st->retired[i].enabled_ns;
		entries[i].running_ns = st->retired[i].running_ns;
	}
	for (int ring = 0; ring < RING_COUNT; ring++) {
		array_for_each (counter, &st->counters[ring])
			add_reading(&entries[counter->event], counter->fd);
	}
	for (size_t i = 0; i < st->ledger.event_count; i++)
		entries[i].lost -= entries[i].lost == UNKNOWN ? 0 : st->skipped[i];
}

void cpu_events_settle(struct cpu_events *st, uint64_t end)
{
	uint64_t lost[RING_COUNT] = { 0 };

	for (size_t i = 0; i < st->ledger.event_count; i++) {
		enum ring_id ring = ring_of(&st->setup->events->items[i]);
		struct ledger_entry *entry = &st->ledger.entries[i];

		/* Some kernels count the timer samples that they skip here too. Those make no gap.
		 */
		if (ring == RING_SAMPLES && !st->streams[ring].lost && entry->lost != UNKNOWN &&
		    !stream_may_have_overflowed(&st->streams[ring])) {
			entry->dropped += entry->lost;
			st->skipped[i] += entry->lost;
			entry->lost = 0;
		}
		lost[ring] = sum_known(lost[ring], entry->lost);
	}
	for (int ring = 0; ring < RING_COUNT; ring++)
		stream_close_gap(&st->streams[ring], lost[ring], end);
}

/* A dead event gives no error and no hang-up. Its clock just stands still. */
uint64_t cpu_events_check_life(struct cpu_events *st, uint64_t now)
{
	int fd = cpu_events_poll_fd(st, RING_SIDEBAND);
	struct event_reading first, second;
	uint64_t last_alive;

	if (fd < 0 || event_read(fd, &first))
		return 0;
	last_alive = st->seen_at + (first.enabled_ns - st->seen_enabled_ns);
	if (st->seen_at && last_alive + LIFE_TOLERANCE_NS < now && !event_read(fd, &second) &&
	    second.enabled_ns == first.enabled_ns)
		return last_alive;
	st->seen_at = now;
	st->seen_enabled_ns = first.enabled_ns;
	return 0;
}
