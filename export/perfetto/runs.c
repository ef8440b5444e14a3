#include "export/perfetto/runs.h"

enum occupancy {
	CPU_UNSEEN, /* since the start or a gap: whoever leaves it next has had it all along */
	CPU_VACANT,
	CPU_TAKEN,
};

struct cpu {
	uint32_t number;
	enum occupancy occupancy;
	uint64_t since;
	uint32_t id;
	struct task task;
	const struct gap *gap; /* its next loss of samples, or NULL */
	size_t next_disabled;  /* an index into the recording's list */

	/* The last run, whose end is written together with the next one's start. */
	struct task last;
	uint64_t last_end, last_state;
};

static const struct task idle = { .priority = NORMAL_PRIORITY, .comm = "swapper" };

static struct cpu *cpu_of(struct runs *r, uint32_t number)
{
	struct cpu *cpu = map_find_or_add(&r->cpus, number, sizeof(*cpu));

	cpu->number = number;
	return cpu;
}

void runs_init(struct runs *r, struct tracks *tracks)
{
	*r = (struct runs){ .tracks = tracks };
	array_for_each (gap, &tracks->trace->r->gaps) {
		if (gap->kind == GAP_SAMPLES && !cpu_of(r, gap->cpu)->gap)
			cpu_of(r, gap->cpu)->gap = gap;
	}
}

bool runs_show_task(struct runs *r, struct task *task, uint64_t time)
{
	struct trace *t = r->tracks->trace;
	struct identity who;

	resolver_enter_thread(&t->resolver, task->pid, task->tid, time);
	who = t->resolver.who;
	if (!*task->comm && who.comm)
		snprintf(task->comm, sizeof(task->comm), "%s", who.comm);
	who.comm = who.comm ? who.comm : task->comm;
	if (!task->tid || !filter_takes_thread(t->filter, &who))
		return false;
	if (task->pid)
		tracks_thread(r->tracks);
	return true;
}

static void end_last_run(struct trace *t, struct cpu *cpu)
{
	if (cpu->last.tid)
		ftrace_put_switch(t, cpu->number, cpu->last_end, &cpu->last, cpu->last_state,
				  &idle);
	cpu->last = idle;
	cpu->last_state = TASK_RUNNABLE;
}

static void put_run(struct runs *r, struct cpu *cpu, struct task task, uint64_t end, uint64_t state)
{
	struct trace *t = r->tracks->trace;
	uint64_t start = MAX(MAX(cpu->since, cpu->last_end), t->window.first);

	if (end > t->filter->times.last) {
		end = t->filter->times.last;
		state = TASK_RUNNABLE;
	}
	if (start > end || !filter_takes_cpu(t->filter, cpu->number) ||
	    !runs_show_task(r, &task, end))
		return;
	if (start > cpu->last_end || !cpu->last.tid)
		end_last_run(t, cpu);
	ftrace_put_switch(t, cpu->number, start, &cpu->last, cpu->last_state, &task);
	cpu->last = task;
	cpu->last_end = end;
	cpu->last_state = state;
}

/* The CPU's next loss, or time with all events off, if that begins before @time. */
static const struct gap *take_gap(const struct recording *r, struct cpu *cpu, uint64_t time)
{
	const struct gap *off = cpu->next_disabled < r->disabled.len
					? &r->disabled.items[cpu->next_disabled]
					: NULL;
	const struct gap *gap = cpu->gap;

	if (off && !off->event && off->start < time && (!gap || off->start < gap->start)) {
		cpu->next_disabled++;
		return off;
	}
	if (!gap || gap->start >= time)
		return NULL;
	if (++cpu->gap == r->gaps.items + r->gaps.len || cpu->gap->kind != GAP_SAMPLES ||
	    cpu->gap->cpu != cpu->number)
		cpu->gap = NULL;
	return gap;
}

/* Nothing says who ran during those. */
static void pass_gaps(struct runs *r, struct cpu *cpu, uint64_t time)
{
	for (const struct gap *gap; (gap = take_gap(r->tracks->trace->r, cpu, time));) {
		if (cpu->occupancy == CPU_TAKEN)
			put_run(r, cpu, cpu->task, gap->start, TASK_RUNNABLE);
		cpu->occupancy = CPU_UNSEEN;
		cpu->since = MAX(cpu->since, MIN(gap->end, time));
	}
}

void runs_arrive(struct runs *r, uint32_t number, uint64_t time, uint32_t id,
		 const struct task *task)
{
	struct cpu *cpu = cpu_of(r, number);

	pass_gaps(r, cpu, time);
	cpu->occupancy = CPU_TAKEN;
	cpu->since = time;
	cpu->id = id;
	cpu->task = *task;
}

void runs_leave(struct runs *r, uint32_t number, uint64_t time, uint32_t id,
		const struct task *task, uint64_t state)
{
	struct resolver *resolver = &r->tracks->trace->resolver;
	struct cpu *cpu = cpu_of(r, number);

	pass_gaps(r, cpu, time);
	if (cpu->occupancy == CPU_UNSEEN) {
		/* A command's events start at its exec, when it has its CPU already. */
		resolver_enter_thread(resolver, task->pid, task->tid, time);
		if (resolver->who.program)
			cpu->since = MAX(cpu->since, resolver->who.program->from);
	} else if (cpu->occupancy == CPU_VACANT || cpu->id != id) {
		/* Its arrival is missing. A run of no length still gives it its state. */
		cpu->since = time;
	}
	put_run(r, cpu, *task, time, state);
	cpu->occupancy = CPU_VACANT;
}

void runs_finish(struct runs *r)
{
	struct trace *t = r->tracks->trace;

	map_for_each (slot, &r->cpus) {
		struct cpu *cpu = slot->ptr;

		pass_gaps(r, cpu, t->window.last);
		if (cpu->occupancy == CPU_TAKEN)
			put_run(r, cpu, cpu->task, MIN(t->window.last, t->r->end_time),
				TASK_RUNNABLE);
		end_last_run(t, cpu);
	}
	map_free_values(&r->cpus);
}
