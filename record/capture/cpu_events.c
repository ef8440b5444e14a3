#include "record/capture/cpu_events.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "events/open.h"

/* More than two clocks drift apart between checks. */
#define LIFE_TOLERANCE_NS (20 * NS_PER_MS)

void cpu_events_init(struct cpu_events *cpu, const struct cpu_setup *setup, int number)
{
	*cpu = (struct cpu_events){
		.setup = setup,
		.number = number,
		.sideband.source.ops = &perf_source_ops,
		.samples.source.ops = &perf_source_ops,
		.sources = { &cpu->sideband.source, &cpu->samples.source },
		.retired = xcalloc(setup->events->len, sizeof(*cpu->retired)),
	};
	cpu_ledger_init(&cpu->ledger, number, setup->events->len);
}

void cpu_events_start(struct cpu_events *cpu, struct drain *drain, uint64_t now)
{
	for (int i = 0; i < CPU_SOURCES; i++)
		stream_init(&cpu->sources[i]->stream, drain, &cpu->ledger, i == SOURCE_SIDEBAND,
			    now);
}

void cpu_events_fini(struct cpu_events *cpu)
{
	cpu_events_close(cpu);
	for (int i = 0; i < CPU_SOURCES; i++)
		stream_fini(&cpu->sources[i]->stream);
	cpu_ledger_fini(&cpu->ledger);
	free(cpu->retired);
}

static int open_counter(struct cpu_events *cpu, size_t index, const struct task *task,
			int leader_fd)
{
	const struct cpu_setup *setup = cpu->setup;
	const struct event *e = &setup->events->items[index];
	bool sideband = e->role == ROLE_SIDEBAND;
	struct cpu_source *source = cpu->sources[sideband ? SOURCE_SIDEBAND : SOURCE_PERF];
	size_t ring_bytes = sideband ? setup->sideband_ring_bytes : setup->ring_bytes;
	int cgroup = sideband ? -1 : target_cgroup_fd(setup->target, index), fd;
	struct perf_event_attr attr = e->attr;
	uint64_t id;

	attr.disabled = e->leader == index;
	attr.inherit = task->inherit;
	attr.enable_on_exec =
		attr.disabled && setup->target->starts_on_exec && (sideband || !setup->delayed);
	/* Each wake-up costs as much as a dozen stack dumps, so they come as late as is safe. */
	attr.watermark = 1;
	attr.wakeup_watermark = ring_bytes / (cpu->preempted_at_once ? 2 : 4);
	fd = event_open(&attr, cgroup >= 0 ? cgroup : task->tid, cpu->number,
			attr.disabled ? -1 : leader_fd, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
	if (fd < 0)
		return fd;
	*array_push(&source->counters) = (struct counter){ fd, index, attr.disabled };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return -errno;
	map_put(&cpu->ledger.events_by_id, id, index + 1);
	return fd;
}

static int open_task(struct cpu_events *cpu, const struct task *task, struct refusal *refusal)
{
	const struct event_list *events = cpu->setup->events;
	bool sampled = cpumask_has(&cpu->setup->target->sampled, cpu->number);
	int leader_fd = -1;

	for (size_t i = 0; i < events->len; i++) {
		const struct event *e = &events->items[i];
		int fd;

		if (e->role != ROLE_SIDEBAND && !(sampled && event_runs_on(e, cpu->number)))
			continue;
		fd = open_counter(cpu, i, task, leader_fd);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0) {
			*refusal = (struct refusal){ fd, i, cpu->number, task->tid };
			return -1;
		}
		if (e->leader == i)
			leader_fd = fd;
	}
	return 0;
}

int cpu_events_open(struct cpu_events *cpu, struct refusal *refusal)
{
	array_for_each (task, &cpu->setup->target->tasks) {
		if (open_task(cpu, task, refusal))
			return -1;
	}
	return 0;
}

int cpu_events_map(struct cpu_events *cpu)
{
	int rc = perf_source_map(&cpu->sideband, cpu->setup->sideband_ring_bytes);

	return rc ? rc : perf_source_map(&cpu->samples, cpu->setup->ring_bytes);
}

void cpu_events_close(struct cpu_events *cpu)
{
	for (int i = 0; i < CPU_SOURCES; i++) {
		struct cpu_source *s = cpu->sources[i];

		s->ops->close(s);
		counters_close(&s->counters);
		s->stream.lost_ahead = s->lost = 0;
		s->stream.lost_earlier = s->stream.lost;
	}
	map_free(&cpu->ledger.events_by_id);
	memcpy(cpu->retired, cpu->ledger.entries, cpu->ledger.event_count * sizeof(*cpu->retired));
	cpu->seen_at = 0;
}

void cpu_events_switch(struct cpu_events *cpu, const struct event_set *which, bool on)
{
	for (int i = 0; i < CPU_SOURCES; i++) {
		if ((i == SOURCE_SIDEBAND) == !which)
			counters_switch(&cpu->sources[i]->counters, which, on);
	}
}

int cpu_events_drain(struct cpu_events *cpu)
{
	int rc = 0;

	for (int i = 0; i < CPU_SOURCES && !rc; i++)
		rc = cpu->sources[i]->ops->drain(cpu->sources[i]);
	return rc;
}

int cpu_events_flush(struct cpu_events *cpu)
{
	int rc = 0;

	for (int i = 0; i < CPU_SOURCES && !rc; i++)
		rc = stream_flush(&cpu->sources[i]->stream);
	return rc;
}

bool cpu_events_are_quiet(struct cpu_events *cpu)
{
	bool quiet = true;

	for (int i = SOURCE_SIDEBAND + 1; i < CPU_SOURCES; i++)
		quiet &= cpu->sources[i]->ops->is_quiet(cpu->sources[i]);
	return quiet;
}

void cpu_events_read_counts(struct cpu_events *cpu, bool drained)
{
	struct ledger_entry *entries = cpu->ledger.entries;

	for (size_t i = 0; i < cpu->ledger.event_count; i++) {
		entries[i].counted = cpu->retired[i].counted;
		entries[i].lost = cpu->retired[i].lost;
		entries[i].enabled_ns = cpu->retired[i].enabled_ns;
		entries[i].running_ns = cpu->retired[i].running_ns;
	}
	for (int i = 0; i < CPU_SOURCES; i++)
		cpu->sources[i]->lost =
			cpu->sources[i]->ops->counts(cpu->sources[i], entries, drained);
}

void cpu_events_settle(struct cpu_events *cpu, uint64_t end)
{
	for (int i = 0; i < CPU_SOURCES; i++)
		stream_close_gap(&cpu->sources[i]->stream, cpu->sources[i]->lost, end);
}

void cpu_events_resume(struct cpu_events *cpu, uint64_t now)
{
	for (int i = 0; i < CPU_SOURCES; i++)
		cpu->sources[i]->stream.last_time = now;
}

/* A dead event gives no error and no hang-up. Its clock just stands still. */
uint64_t cpu_events_check_life(struct cpu_events *cpu, uint64_t now)
{
	int fd = perf_source_ops.fd(&cpu->sideband.source, false);
	struct event_reading first, second;
	uint64_t last_alive;

	if (fd < 0 || event_read(fd, &first))
		return 0;
	last_alive = cpu->seen_at + (first.enabled_ns - cpu->seen_enabled_ns);
	if (cpu->seen_at && last_alive + LIFE_TOLERANCE_NS < now && !event_read(fd, &second) &&
	    second.enabled_ns == first.enabled_ns)
		return last_alive;
	cpu->seen_at = now;
	cpu->seen_enabled_ns = first.enabled_ns;
	return 0;
}
