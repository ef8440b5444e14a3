#include "record/capture/cpu_events.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "events/configure.h"
#include "events/filter.h"
#include "events/group_reads.h"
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
		.samples.dumps = { setup->events, setup->dump_layouts },
		.samples.groups = { setup->events, setup->group_layouts, !setup->target->cpu_wide },
		.bpf = { .source.ops = &bpf_source_ops,
			 .tasks = setup->tasks,
			 .routes = &setup->plan->request.routes,
			 .clock = setup->clock,
			 .queue = &cpu->unwound },
		.unwound.source.ops = &stack_queue_ops,
		.sources = { &cpu->sideband.source, &cpu->unwound.source, &cpu->bpf.source,
			     &cpu->samples.source },
		.retired = xcalloc(setup->events->len, sizeof(*cpu->retired)),
	};
	cpu_ledger_init(&cpu->ledger, number, setup->events->len);
}

void cpu_events_start(struct cpu_events *cpu, struct drain *drain, uint64_t now)
{
	const struct ring_sizes *needs = &cpu->setup->plan->needs;
	/* An encoder costs memory, so a source that can give nothing gets none. */
	bool is_used[CPU_SOURCES] = { true, cpu->unwound.memory, needs->bpf,
				      needs->perf || cpu->samples.source.counters.len };

	for (int i = 0; i < CPU_SOURCES; i++) {
		if (is_used[i])
			stream_init(&cpu->sources[i]->stream, drain, &cpu->ledger,
				    i == SOURCE_SIDEBAND, now);
	}
}

void cpu_events_fini(struct cpu_events *cpu)
{
	cpu_events_close(cpu);
	for (int i = 0; i < CPU_SOURCES; i++)
		stream_fini(&cpu->sources[i]->stream);
	stack_queue_fini(&cpu->unwound);
	cpu_ledger_fini(&cpu->ledger);
	free(cpu->retired);
}

/* One event, as it is to be opened for one task. */
struct opening {
	const struct cpu_setup *setup;
	const struct task *task;
	int cpu; /* -1 to follow the task */
	size_t index;
	struct perf_event_attr attr;
};

static struct opening opening_of(const struct cpu_setup *setup, const struct task *task, int cpu,
				 size_t index, struct perf_event_attr attr)
{
	group_reads_open_attr(&setup->events->items[index], &attr);
	attr.disabled = setup->events->items[index].leader == index;
	attr.inherit = task->inherit;
	attr.enable_on_exec =
		attr.disabled && setup->target->starts_on_exec &&
		(setup->events->items[index].role == ROLE_SIDEBAND || !setup->delayed);
	return (struct opening){ setup, task, cpu, index, attr };
}

/* Returns the descriptor, or a negative errno. */
static int open_into(struct counter_list *list, const struct opening *o, int leader_fd)
{
	const struct event *e = &o->setup->events->items[o->index];
	int cgroup = e->role == ROLE_SIDEBAND ? -1 : target_cgroup_fd(o->setup->target, o->index);
	int fd = event_open(&o->attr, cgroup >= 0 ? cgroup : o->task->tid, o->cpu,
			    o->attr.disabled ? -1 : leader_fd,
			    cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);

	if (fd >= 0)
		*array_push(list) = (struct counter){ fd, o->index, o->attr.disabled,
						      .reads_group = e->reads_group };
	return fd;
}

static int open_for_bpf(struct counter_list *list, const struct opening *o)
{
	int fd = open_into(list, o, -1),
	    rc = fd < 0 ? fd : bpf_events_attach(o->setup->tasks->bpf, fd);

	if (!rc)
		list->items[list->len - 1].runs_bpf = true;
	return rc ? rc : fd;
}

/* Returns 0 or a negative errno. */
static int open_silent_watcher(struct counter_list *list, struct opening o)
{
	const struct bpf_events *bpf = o.setup->tasks->bpf;
	int fd;

	if (!bpf->loaded.is_loaded || bpf->watcher != (int)o.index || !bpf->watcher_is_silent)
		return 0;
	bpf_events_make_silent(&o.attr);
	fd = open_for_bpf(list, &o);
	return MIN(fd, 0);
}

static struct ring_sizes sizes_of(const struct cpu_events *cpu)
{
	const struct plan *plan = cpu->setup->plan;

	return plan_ring_sizes(plan, !plan->request.bound ||
					     cpumask_has(plan->request.bound, cpu->number));
}

/* Each wake-up costs as much as a dozen stack dumps, so they come as late as is safe. */
static uint32_t wakeup_bytes(const struct cpu_events *cpu, uint64_t ring_bytes)
{
	return ring_bytes / (cpu->preempted_at_once ? 2 : 4);
}

static int open_for_ring(const struct cpu_events *cpu, struct counter_list *list, struct opening o,
			 uint64_t ring_bytes, int leader_fd)
{
	o.attr.watermark = 1;
	o.attr.wakeup_watermark = wakeup_bytes(cpu, ring_bytes);
	return open_into(list, &o, leader_fd);
}

/*
 * A fault's dumps come from an event that leads the fault's own. The kernel runs the members of a
 * group before their leader, so each dump follows its sample.
 */
static int open_with_dumps(struct cpu_events *cpu, struct opening o, int leader_fd)
{
	const struct event *e = &o.setup->events->items[o.index];
	struct opening dumps = opening_of(o.setup, o.task, o.cpu, o.index, event_dump_attr(e));
	struct ring_sizes sizes = sizes_of(cpu);

	if (!event_dumps_apart(e)) {
		o = dumps;
	} else if (sizes.dumps) {
		leader_fd =
			open_for_ring(cpu, &cpu->samples.dumps.counters, dumps, sizes.dumps, -1);
		if (leader_fd < 0)
			return leader_fd;
		o.attr.disabled = o.attr.enable_on_exec = 0;
	}
	return open_for_ring(cpu, &cpu->samples.source.counters, o, sizes.perf, leader_fd);
}

static int open_on_cpu(struct cpu_events *cpu, struct opening o, enum route route, int leader_fd)
{
	const struct event *e = &o.setup->events->items[o.index];
	int rc;

	if (e->role == ROLE_SIDEBAND)
		return open_for_ring(cpu, &cpu->sideband.source.counters, o, sizes_of(cpu).sideband,
				     -1);
	if (route == ROUTE_PERF)
		return e->unwinds ? open_with_dumps(cpu, o, leader_fd)
				  : open_for_ring(cpu, &cpu->samples.source.counters, o,
						  sizes_of(cpu).perf, leader_fd);
	rc = o.setup->target->cpu_wide ? open_silent_watcher(&cpu->bpf.silent, o) : 0;
	bpf_events_trim(o.setup->tasks->bpf, o.index, &o.attr);
	/* A sampled event is among the perf ring's, to which its THROTTLE records go. */
	return rc ? rc
		  : open_for_bpf(event_is_exact(e) ? &cpu->bpf.source.counters
						   : &cpu->samples.source.counters,
				 &o);
}

static int open_task(struct cpu_events *cpu, const struct task *task, struct refusal *refusal)
{
	const struct cpu_setup *setup = cpu->setup;
	bool sampled = cpumask_has(&setup->target->sampled, cpu->number);
	int leader_fd = -1;

	for (size_t i = 0; i < setup->events->len; i++) {
		const struct event *e = &setup->events->items[i];
		enum route route = route_of(&setup->plan->request.routes, setup->events, i);
		uint64_t id;
		int fd;

		if (e->role != ROLE_SIDEBAND &&
		    (route == ROUTE_BPF_BY_TASK || !sampled || !event_runs_on(e, cpu->number)))
			continue;
		fd = open_on_cpu(cpu, opening_of(setup, task, cpu->number, i, e->attr), route,
				 leader_fd);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id)) {
			*refusal =
				(struct refusal){ fd < 0 ? fd : -errno, i, cpu->number, task->tid };
			return -1;
		}
		if (event_set_filter(e, fd)) {
			*refusal = (struct refusal){ -EINVAL, i, cpu->number, task->tid, true };
			return -1;
		}
		map_put(&cpu->ledger.events_by_id, id, i + 1);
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

int cpu_setup_open_task_events(const struct cpu_setup *setup, struct task_events *tasks,
			       struct refusal *refusal)
{
	const struct bpf_events *bpf = tasks->bpf;

	array_for_each (task, &setup->target->tasks) {
		for (size_t slot = 0; !setup->target->cpu_wide && slot < bpf->slots; slot++) {
			size_t i = bpf->by_slot[slot];
			struct opening o =
				opening_of(setup, task, -1, i, setup->events->items[i].attr);
			int rc = open_silent_watcher(&tasks->silent, o);

			bpf_events_trim(bpf, i, &o.attr);
			if (!rc && event_is_exact(&setup->events->items[i]))
				rc = open_for_bpf(&tasks->counters, &o);
			if (rc < 0 && rc != -ESRCH) {
				*refusal = (struct refusal){ rc, i, -1, task->tid };
				return -1;
			}
		}
	}
	return 0;
}

int cpu_events_map(struct cpu_events *cpu)
{
	struct ring_sizes sizes = sizes_of(cpu);
	int rc = perf_source_map(&cpu->sideband, sizes.sideband, 0);

	rc = rc ? rc : perf_source_map(&cpu->samples, sizes.perf, sizes.dumps);
	return rc ? rc : bpf_source_open(&cpu->bpf, cpu->number, wakeup_bytes(cpu, sizes.bpf));
}

void cpu_events_close(struct cpu_events *cpu)
{
	for (int i = 0; i < CPU_SOURCES; i++) {
		struct cpu_source *s = cpu->sources[i];

		if (s->ops->close)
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
	/* What watches and what completes go on first, and off last. */
	const struct counter_list *lists[] = { &cpu->bpf.silent, &cpu->bpf.source.counters,
					       &cpu->samples.source.counters,
					       &cpu->samples.dumps.counters };

	if (!which)
		counters_switch(&cpu->sideband.source.counters, NULL, on);
	for (size_t i = 0; which && i < ARRAY_LEN(lists); i++)
		counters_switch(lists[on ? i : ARRAY_LEN(lists) - 1 - i], which, on);
}

int cpu_events_poll_fd(struct cpu_events *cpu, int index, bool hung_up)
{
	if (index == CPU_SOURCES)
		return dumps_poll_fd(&cpu->samples.dumps, hung_up);
	return cpu->sources[index]->ops->fd
		       ? cpu->sources[index]->ops->fd(cpu->sources[index], hung_up)
		       : -1;
}

double cpu_events_fill(const struct cpu_events *cpu)
{
	double most = 0;

	for (int i = 0; i < CPU_SOURCES; i++) {
		const struct cpu_source *s = cpu->sources[i];
		double fill = s->ops->fill ? s->ops->fill(s) : 0;

		most = MAX(most, fill);
	}
	return most;
}

int cpu_events_drain(struct cpu_events *cpu)
{
	int rc = 0;

	for (int i = 0; i < CPU_SOURCES; i++)
		rc |= cpu->sources[i]->ops->drain(cpu->sources[i]);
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
	for (int i = 0; i < CPU_SOURCES; i++) {
		struct cpu_source *s = cpu->sources[i];

		s->lost = s->ops->counts ? s->ops->counts(s, entries, drained) : 0;
	}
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
