#include "report/group/thread_times.h"

/* Every tracepoint's raw data has the running thread's id here. */
#define COMMON_TID_AT 4

/* Bits of sched_switch's prev_state. A thread that has none of the low byte is still runnable. */
#define STATE_BITS 0xff
#define STATE_DEAD 0x30

struct thread {
	struct thread_time time;
	enum thread_state state; /* running, waiting or blocked */
	uint64_t since, fault_end;
	uint64_t fault_stack, switch_stack; /* values of KEY_STACK, or 0 */
	bool passes;			    /* the filters on threads */
};

static bool is_tracepoint(const struct event *e, const char *name)
{
	return e->attr.type == PERF_TYPE_TRACEPOINT && !strcmp(e->name, name);
}

bool thread_times_are_recorded(const struct recording *r)
{
	array_for_each (e, &r->meta.events) {
		if (e->attr.context_switch ||
		    (r->meta.cpu_wide && is_tracepoint(e, "sched:sched_switch")))
			return true;
	}
	return false;
}

void thread_times_begin(struct thread_times *t, struct key_reader *keys,
			const struct filter *filter)
{
	t->keys = keys;
	t->filter = filter;
	t->tracepoints = (struct tracepoints){ keys->resolver.analysis->r };
	t->in_namespace = false;
	for (int i = 0; i < THREAD_STATES; i++)
		t->stacks[i].keys = (struct key_list){ 2, { KEY_COMM, KEY_STACK } };
}

static void charge(struct thread_times *t, struct thread *thread, enum thread_state state,
		   uint64_t from, uint64_t to)
{
	const struct recording *r = t->tracepoints.r;
	uint64_t stack = state == THREAD_IN_FAULT ? thread->fault_stack : thread->switch_stack;

	from = MAX(from, t->filter->times.first);
	to = MIN(to, t->filter->times.last);
	if (from >= to || !thread->passes)
		return;
	if (recording_has_any_gap(r, from, to) || recording_was_disabled(r, from, to))
		state = THREAD_UNKNOWN;
	thread->time.ns[state] += to - from;
	if (stack && state != THREAD_RUNNING && state != THREAD_UNKNOWN)
		grouping_find_or_add(&t->stacks[state],
				     (uint64_t[]){ (uintptr_t)thread->time.comm, stack })
			->sums[SUM_COST] += to - from;
}

static void change_state(struct thread_times *t, struct thread *thread, enum thread_state state,
			 uint64_t time)
{
	uint64_t until = MAX(time, thread->since);
	uint64_t in_fault = thread->state == THREAD_WAITING
				    ? thread->since
				    : MIN(MAX(thread->fault_end, thread->since), until);

	charge(t, thread, THREAD_IN_FAULT, thread->since, in_fault);
	charge(t, thread, thread->state, in_fault, until);
	if (state == THREAD_RUNNING && thread->state != THREAD_RUNNING) {
		thread->time.unseen_wakeups += thread->state == THREAD_BLOCKED && thread->passes &&
					       filter_takes_time(t->filter, time, time);
		thread->switch_stack = 0;
	}
	thread->state = state;
	thread->since = until;
}

static void end_thread(struct thread_times *t, struct thread *thread, uint64_t time)
{
	uint64_t total = 0;

	if (!thread)
		return;
	change_state(t, thread, thread->state, time);
	for (int i = 0; i < THREAD_STATES; i++)
		total += thread->time.ns[i];
	t->unseen_wakeups += thread->time.unseen_wakeups;
	if (total)
		*array_push(&t->threads) = thread->time;
	free(thread);
}

/* Returns the thread that @item is about. Its time counts from its first record. */
static struct thread *thread_of(struct thread_times *t, const struct item *item,
				enum thread_state first_state)
{
	struct thread *thread = map_find_or_add(&t->living, item->tid, sizeof(*thread));
	struct resolver *resolver = &t->keys->resolver;

	if (!thread->time.tid)
		*thread = (struct thread){ { item->pid, item->tid }, first_state, item->time };
	resolver_enter(resolver, item);
	thread->time.comm = resolver->who.comm;
	thread->time.program = (const char *)key_value(t->keys, KEY_PROGRAM, item);
	thread->passes = filter_takes_thread(t->filter, &resolver->who);
	return thread;
}

static uint64_t stack_of(struct thread_times *t, const struct item *item)
{
	return t->wants_stacks ? key_value(t->keys, KEY_STACK, item) : 0;
}

static struct thread *thread_in_field(const struct thread_times *t, const char *field)
{
	uint32_t host = tracepoints_field(&t->tracepoints, field)->number;
	uint64_t local = map_get(&t->local_tids, host);

	return map_get_ptr(&t->living, local || t->in_namespace ? local : host);
}

/* @own is the thread that was running, or NULL if that was the idle task or is out of sight. */
static void take_tracepoint(struct thread_times *t, const struct item *item, struct thread *own)
{
	const struct event *e = &t->tracepoints.r->meta.events.items[item->event];
	bool is_switch = t->tracepoints.r->meta.cpu_wide && is_tracepoint(e, "sched:sched_switch");
	struct thread *other;
	uint64_t state;
	uint32_t host;

	if ((!is_switch && !is_tracepoint(e, "sched:sched_waking")) ||
	    item->sample.raw_len < COMMON_TID_AT + sizeof(host) ||
	    !tracepoints_decode(&t->tracepoints, item))
		return;
	memcpy(&host, item->sample.raw + COMMON_TID_AT, sizeof(host));
	t->in_namespace |= own && host != item->tid;
	if (own && t->in_namespace)
		map_put(&t->local_tids, host, item->tid);
	other = thread_in_field(t, is_switch ? "next_pid" : "pid");
	if (other && (is_switch || other->state == THREAD_BLOCKED))
		change_state(t, other, is_switch ? THREAD_RUNNING : THREAD_WAITING, item->time);
	if (!is_switch || !own)
		return;
	state = tracepoints_field(&t->tracepoints, "prev_state")->number;
	if (state & STATE_DEAD)
		end_thread(t, map_remove(&t->living, item->tid), item->time);
	else
		change_state(t, own, state & STATE_BITS ? THREAD_BLOCKED : THREAD_WAITING,
			     item->time);
}

static void take_sample(struct thread_times *t, const struct item *item, bool is_thread)
{
	const struct event *e = &t->tracepoints.r->meta.events.items[item->event];
	bool is_leaving = event_is_software(e, PERF_COUNT_SW_CONTEXT_SWITCHES);
	/* A thread that has ended still runs for a moment, and must not come back to life. */
	struct thread *own =
		is_thread && (item->type == ITEM_SAMPLE || map_get(&t->living, item->tid))
			? thread_of(t, item, THREAD_RUNNING)
			: NULL;

	if (own && is_leaving) {
		own->switch_stack = stack_of(t, item);
	} else if (own && item->completion.known) {
		change_state(t, own, THREAD_RUNNING, item->time);
		own->fault_end = item->time + item->completion.latency_ns;
		own->fault_stack = stack_of(t, item);
	} else {
		take_tracepoint(t, item, own);
	}
}

void thread_times_take(struct thread_times *t, const struct item *item)
{
	bool is_thread = (int32_t)item->tid > 0;
	uint16_t misc = item->record ? item->record->misc : 0;

	if (item->type == ITEM_SAMPLE || item->type == ITEM_SCHEDULING) {
		take_sample(t, item, is_thread);
	} else if (!item->record || !is_thread) {
		return;
	} else if (item->record->type == PERF_RECORD_EXIT) {
		end_thread(t, map_remove(&t->living, item->tid), item->time);
	} else if (item->record->type == PERF_RECORD_FORK) {
		thread_of(t, item, THREAD_WAITING);
	} else if (item->record->type == PERF_RECORD_COMM) {
		thread_of(t, item, item->from_proc ? THREAD_UNKNOWN : THREAD_RUNNING);
	} else if (record_is_switch(item->record)) {
		change_state(t, thread_of(t, item, THREAD_RUNNING),
			     !(misc & PERF_RECORD_MISC_SWITCH_OUT)	  ? THREAD_RUNNING
			     : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_WAITING
									  : THREAD_BLOCKED,
			     item->time);
	}
}

void thread_times_end(struct thread_times *t, uint64_t time)
{
	map_for_each (slot, &t->living)
		end_thread(t, slot->ptr, time);
	map_free(&t->living);
	map_free(&t->local_tids);
	tracepoints_free(&t->tracepoints);
}

void thread_times_free(struct thread_times *t)
{
	for (int i = 0; i < THREAD_STATES; i++)
		grouping_free(&t->stacks[i]);
	array_free(&t->threads);
}
