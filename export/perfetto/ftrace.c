#include "export/perfetto/ftrace.h"

struct nesting {
	size_t packet, bundle, event, fields;
};

/* Returns whether it was opened. */
static bool begin(struct trace *t, struct nesting *n, uint32_t cpu, uint64_t time, uint32_t tid,
		  unsigned int type)
{
	if (cpu >= FTRACE_MAX_CPUS)
		return false;
	n->packet = proto_begin(&t->out, TRACE_PACKET);
	proto_number(&t->out, PACKET_SEQUENCE, MAIN_SEQUENCE);
	n->bundle = proto_begin(&t->out, PACKET_FTRACE_EVENTS);
	proto_number(&t->out, BUNDLE_CPU, cpu);
	n->event = proto_begin(&t->out, BUNDLE_EVENT);
	proto_number(&t->out, FTRACE_TIMESTAMP, recording_offset(t->r, time));
	proto_number(&t->out, FTRACE_TID, tid);
	n->fields = proto_begin(&t->out, type);
	return true;
}

static void end(struct trace *t, const struct nesting *n)
{
	proto_end(&t->out, n->fields);
	proto_end(&t->out, n->event);
	proto_end(&t->out, n->bundle);
	trace_end_packet(t, n->packet);
	t->events++;
}

void ftrace_put_switch(struct trace *t, uint32_t cpu, uint64_t time, const struct task *prev,
		       uint64_t state, const struct task *next)
{
	struct nesting n;

	if (!begin(t, &n, cpu, time, prev->tid, FTRACE_SCHED_SWITCH))
		return;
	proto_text(&t->out, SWITCH_PREV_COMM, prev->comm);
	proto_number(&t->out, SWITCH_PREV_TID, prev->tid);
	proto_number(&t->out, SWITCH_PREV_PRIORITY, prev->priority);
	proto_number(&t->out, SWITCH_PREV_STATE, state);
	proto_text(&t->out, SWITCH_NEXT_COMM, next->comm);
	proto_number(&t->out, SWITCH_NEXT_TID, next->tid);
	proto_number(&t->out, SWITCH_NEXT_PRIORITY, next->priority);
	end(t, &n);
}

void ftrace_put_waking(struct trace *t, const struct item *item, uint32_t tid,
		       const struct task *woken, uint64_t target_cpu)
{
	struct nesting n;

	if (!begin(t, &n, item->cpu, item->time, tid, FTRACE_SCHED_WAKING))
		return;
	proto_text(&t->out, WAKING_COMM, woken->comm);
	proto_number(&t->out, WAKING_TID, woken->tid);
	proto_number(&t->out, WAKING_PRIORITY, woken->priority);
	proto_number(&t->out, WAKING_TARGET_CPU, target_cpu);
	end(t, &n);
}

void ftrace_put_frequency(struct trace *t, const struct item *item, uint64_t cpu, uint64_t khz)
{
	struct nesting n;

	if (cpu >= FTRACE_MAX_CPUS || !begin(t, &n, item->cpu, item->time, 0, FTRACE_CPU_FREQUENCY))
		return;
	proto_number(&t->out, FREQUENCY_KHZ, khz);
	proto_number(&t->out, FREQUENCY_CPU, cpu);
	end(t, &n);
}

void ftrace_put_generic(struct trace *t, const struct item *item, uint32_t tid,
			const struct tracepoints *decoded)
{
	struct nesting n;

	if (!begin(t, &n, item->cpu, item->time, tid, FTRACE_GENERIC))
		return;
	proto_text(&t->out, GENERIC_NAME, t->r->meta.events.items[item->event].name);
	array_for_each (f, &decoded->fields) {
		size_t field = proto_begin(&t->out, GENERIC_FIELD);

		proto_text(&t->out, GENERIC_FIELD_NAME, f->name);
		if (f->type == TRACE_TEXT)
			proto_text(&t->out, GENERIC_FIELD_STRING, f->text);
		else
			proto_number(&t->out,
				     f->type == TRACE_SIGNED ? GENERIC_FIELD_INT
							     : GENERIC_FIELD_UINT,
				     f->number);
		proto_end(&t->out, field);
	}
	end(t, &n);
}
