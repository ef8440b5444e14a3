#include "export/perfetto/kernel.h"

/* Where every tracepoint's raw data has the host's id of the running thread. */
#define COMMON_TID_AT 4

/* Added to the host's id of a thread that has none in the recorder's namespace. */
#define OUTSIDER_TIDS 10000000

/* What perf says of a thread that has been reaped, and is leaving its CPU for the last time. */
#define REAPED UINT32_MAX

static bool is_named(const struct event *e, const char *name)
{
	return !strncmp(e->name, name, strlen(name)) && strchr(":/", e->name[strlen(name)]);
}

/* A task's own sched_switch shows it leaving and never arriving, so that makes no runs. */
static enum tracepoint_use use_of(const struct trace *t, const struct event *e)
{
	if (e->attr.type != PERF_TYPE_TRACEPOINT)
		return USE_NONE;
	if (is_named(e, "sched:sched_switch") && t->r->meta.cpu_wide && event_is_exact(e) &&
	    !e->filter && !t->filter->markers.len)
		return USE_SWITCH;
	if (is_named(e, "sched:sched_waking"))
		return USE_WAKING;
	return is_named(e, "power:cpu_frequency") ? USE_FREQUENCY : USE_GENERIC;
}

void kernel_init(struct kernel *k, struct tracks *tracks)
{
	const struct trace *t = tracks->trace;
	bool has_records = false;

	*k = (struct kernel){ .tracks = tracks,
			      .decoded.r = t->r,
			      .sees_all_tasks = t->r->meta.cpu_wide };
	runs_init(&k->runs, tracks);
	for (size_t i = 0; i < t->r->meta.events.len; i++) {
		const struct event *e = &t->r->meta.events.items[i];

		k->uses[i] = t->filter->event_wanted[i] ? use_of(t, e) : USE_NONE;
		if (k->uses[i] == USE_SWITCH && (k->draws_switch_events || !e->format))
			k->uses[i] = USE_GENERIC;
		k->draws_switch_events |= k->uses[i] == USE_SWITCH;
		has_records |= e->attr.context_switch;
	}
	k->draws_switch_records =
		has_records && !k->draws_switch_events && !filter_wants_only_samples(t->filter);
}

static void learn_pid(struct kernel *k, uint32_t pid, uint32_t tid)
{
	if (pid && pid != REAPED)
		map_put(&k->pids, tid, pid);
}

/* Returns the host's id of the sample's thread. */
static uint32_t learn_ids(struct kernel *k, const struct sample *s)
{
	uint32_t host = s->tid;

	if (s->raw_len >= COMMON_TID_AT + sizeof(host))
		memcpy(&host, s->raw + COMMON_TID_AT, sizeof(host));
	if (!host || s->tid == REAPED)
		return host;
	k->in_namespace |= host != s->tid;
	map_put(&k->local_tids, host, s->tid ? s->tid : OUTSIDER_TIDS + (uint64_t)host);
	/* A task's events may get its wake-ups by others, whose runs are not recorded. */
	if (k->sees_all_tasks)
		learn_pid(k, s->pid, s->tid);
	return host;
}

static struct task task_of(const struct kernel *k, uint32_t host)
{
	struct task task = { .tid = map_get(&k->local_tids, host) };

	if (!task.tid && host)
		task.tid = k->in_namespace ? OUTSIDER_TIDS + host : host;
	task.pid = task.tid ? map_get(&k->pids, task.tid) : 0;
	return task;
}

static uint64_t number_of(const struct kernel *k, const char *field)
{
	return tracepoints_field(&k->decoded, field)->number;
}

static struct task task_in_fields(const struct kernel *k, const char *tid, const char *comm,
				  const char *priority)
{
	const char *name = tracepoints_field(&k->decoded, comm)->text;
	struct task task = task_of(k, number_of(k, tid));

	task.priority = (int32_t)number_of(k, priority);
	snprintf(task.comm, sizeof(task.comm), "%s", name ? name : "");
	return task;
}

static void take_sched_switch(struct kernel *k, const struct item *item)
{
	struct task prev = task_in_fields(k, "prev_pid", "prev_comm", "prev_prio");
	struct task next = task_in_fields(k, "next_pid", "next_comm", "next_prio");

	runs_leave(&k->runs, item->cpu, item->time, number_of(k, "prev_pid"), &prev,
		   number_of(k, "prev_state"));
	runs_arrive(&k->runs, item->cpu, item->time, number_of(k, "next_pid"), &next);
}

/* Perfetto would show a thread whose runs are not drawn as waiting for a CPU ever after. */
static bool put_waking(struct kernel *k, const struct item *item, const struct task *waker)
{
	struct task woken = task_in_fields(k, "pid", "comm", "prio");
	bool is_known = !k->in_namespace || map_get(&k->local_tids, (uint32_t)number_of(k, "pid"));
	struct trace *t = k->tracks->trace;

	if (!(k->draws_switch_events || k->draws_switch_records) || !is_known ||
	    !(k->sees_all_tasks || woken.pid) || !runs_show_task(&k->runs, &woken, item->time))
		return false;
	/* The waker is named even if the filters leave it out. */
	if (waker->pid) {
		resolver_enter_thread(&t->resolver, waker->pid, waker->tid, item->time);
		tracks_thread(k->tracks);
	}
	ftrace_put_waking(t, item, waker->tid, &woken, number_of(k, "target_cpu"));
	return true;
}

void kernel_take_sample(struct kernel *k, const struct item *item)
{
	enum tracepoint_use use = k->uses[item->event];
	struct trace *t = k->tracks->trace;
	struct task task;

	if (use == USE_NONE)
		return;
	task = task_of(k, learn_ids(k, &item->sample));
	task.pid = item->sample.tid == REAPED ? task.pid : item->sample.pid;
	if ((use != USE_SWITCH && !filter_takes_item(t->filter, item)) ||
	    !tracepoints_decode(&k->decoded, item))
		return;
	if (use == USE_SWITCH)
		take_sched_switch(k, item);
	else if (use == USE_FREQUENCY)
		ftrace_put_frequency(t, item, number_of(k, "cpu_id"), number_of(k, "state"));
	else if ((use != USE_WAKING || !put_waking(k, item, &task)) && !item->rejected) {
		runs_show_task(&k->runs, &task, item->time);
		ftrace_put_generic(t, item, task.tid, &k->decoded);
	}
}

void kernel_take_switch(struct kernel *k, const struct item *item)
{
	struct task task = { item->pid, item->tid, NORMAL_PRIORITY };
	uint16_t misc = item->record->misc;

	if (!k->draws_switch_records || item->cpu == STREAM_NO_CPU)
		return;
	k->sees_all_tasks |= item->record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (task.tid == REAPED)
		task.pid = task.tid = 0;
	learn_pid(k, task.pid, task.tid);
	if (misc & PERF_RECORD_MISC_SWITCH_OUT)
		runs_leave(&k->runs, item->cpu, item->time, task.tid, &task,
			   misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? TASK_PREEMPTED
								      : TASK_SLEEPING);
	else
		runs_arrive(&k->runs, item->cpu, item->time, task.tid, &task);
}

void kernel_take_sideband(struct kernel *k, const struct item *item, const struct sideband *s)
{
	if (s->type == PERF_RECORD_FORK || s->type == PERF_RECORD_COMM)
		learn_pid(k, s->pid, s->tid);
	/* After this, a thread has lost its events or its id, so no record shows it leaving. */
	if (s->type == PERF_RECORD_EXIT && k->draws_switch_records && item->cpu != STREAM_NO_CPU)
		runs_leave(&k->runs, item->cpu, item->time, s->tid,
			   &(struct task){ s->pid, s->tid, NORMAL_PRIORITY }, TASK_DEAD);
}

void kernel_finish(struct kernel *k)
{
	runs_finish(&k->runs);
	tracepoints_free(&k->decoded);
	map_free(&k->local_tids);
	map_free(&k->pids);
}
