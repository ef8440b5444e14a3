#include "record/capture/stacks/dumps.h"

#include "base/units.h"
#include "events/chain.h"

/* The two events of one fault fire with preemption off, so only interrupts come between them. */
#define LONGEST_DUMP_DELAY_NS (200 * NS_PER_US)

void dumps_begin_pass(struct dumps *d, const struct perf_ring *samples)
{
	d->skips = false;
	if (!d->ring.control)
		return;
	perf_ring_refresh(&d->ring);
	/* The ring of dumps was full long before, so this gives up few stacks. */
	d->skips = samples->head - samples->tail > samples->size / 8;
	if (d->skips)
		d->ring.tail = d->ring.head;
}

int dumps_poll_fd(struct dumps *d, bool hung_up)
{
	d->polled += hung_up;
	return d->polled < d->counters.len ? d->counters.items[d->polled].fd : -1;
}

void dumps_end_pass(struct dumps *d, bool discard)
{
	if (discard)
		d->ring.tail = d->ring.head;
	if (d->ring.control)
		perf_ring_release(&d->ring);
	stack_queue_submit(d->queue);
}

/* Returns the time of the sample after @record, or UINT64_MAX if there is none yet. */
static uint64_t next_time(const struct perf_ring *samples, const struct perf_event_header *record,
			  const struct sample_layout *layout)
{
	struct perf_ring ahead = *samples;

	perf_ring_refresh(&ahead);
	perf_ring_consume(&ahead, record);
	if (ahead.tail == ahead.head || (uint32_t)perf_ring_word(&ahead, 0) != PERF_RECORD_SAMPLE)
		return UINT64_MAX;
	return perf_ring_word(&ahead, layout->time_at);
}

/* A fault's dump is written after its sample and before the next. Returns NULL if it was lost. */
static const struct perf_event_header *find_dump(struct dumps *d, const struct sample *fault,
						 uint64_t before, uint32_t event, void *scratch,
						 struct sample *dump)
{
	const struct sample_layout *layout = &d->layouts[event];
	const struct perf_event_header *record;

	while ((record = perf_ring_peek(&d->ring, scratch))) {
		uint64_t time =
			record->type == PERF_RECORD_SAMPLE ? record_time(layout, record) : 0;

		if (time >= MIN(before, fault->time + LONGEST_DUMP_DELAY_NS))
			break;
		perf_ring_consume(&d->ring, record);
		if (time >= fault->time && sample_parse(layout, record, dump) &&
		    dump->tid == fault->tid && dump->ip == fault->ip && dump->addr == fault->addr)
			return record;
	}
	return NULL;
}

/* A reader that is behind takes most faults without a stack, so this answer must be quick. */
static bool may_have_dump(struct dumps *d, uint64_t fault_time, uint32_t event)
{
	const struct sample_layout *layout = &d->layouts[event];

	if (d->skips || !d->ring.control)
		return false;
	if (d->ring.tail == d->ring.head)
		perf_ring_refresh(&d->ring);
	return d->ring.tail != d->ring.head &&
	       ((uint32_t)perf_ring_word(&d->ring, 0) != PERF_RECORD_SAMPLE ||
		perf_ring_word(&d->ring, layout->time_at) < fault_time + LONGEST_DUMP_DELAY_NS);
}

/* Copies @record without its registers and its dump, as the recording's layout has it. */
static const struct perf_event_header *strip(const struct perf_event_header *record,
					     const struct sample_parts *at, record_word *out)
{
	const record_word *words = (const record_word *)record;
	struct perf_event_header *copy = memcpy(out, words, 8 * at->user_regs);

	memcpy(out + at->user_regs, words + at->after_stack, 8 * (at->aux - at->after_stack));
	copy->size = 8 * (at->user_regs + at->aux - at->after_stack);
	return copy;
}

void dumps_take_sample(struct dumps *d, struct stream *s, uint32_t event,
		       const struct perf_event_header *record, const struct perf_ring *samples)
{
	const struct event *e = &d->events->items[event];
	bool is_apart = event_dumps_apart(e), has_dump = true;
	const struct sample_layout *layout =
		is_apart ? &s->drain->layouts[event] : &d->layouts[event];
	uint8_t *scratch = (uint8_t *)s->drain->scratch + SCRATCH_BYTES / 2;
	struct sample sample, dump;
	uint64_t mark = CHAIN_MISSING;

	if (is_apart && !may_have_dump(d, record_time(layout, record), event)) {
		d->fault_is_queued = false;
		stream_take_with_frames(s, event, record, &mark, 1);
		return;
	}
	if (!e->unwinds || !sample_parse(layout, record, &sample)) {
		if (e->role != ROLE_COMPLETION || !d->fault_is_queued ||
		    !stack_queue_add(d->queue, event, record, NULL))
			stream_take_sample(s, event, record);
		s->last_time = record_time(layout, record);
		return;
	}
	dump = sample;
	if (is_apart)
		has_dump = find_dump(d, &sample, next_time(samples, record, layout), event,
				     scratch + RECORD_MAX_BYTES, &dump);
	record = strip(record, &sample.parts, (record_word *)scratch);
	s->last_time = sample.time;
	d->fault_is_queued = has_dump && dump.regs_abi == PERF_SAMPLE_REGS_ABI_64 &&
			     stack_queue_add(d->queue, event, record,
					     &(struct stack_dump){
						     .reg_mask = d->layouts[event].user_regs,
						     .regs = dump.regs,
						     .stack = dump.stack ? dump.stack : dump.regs,
						     .stack_len = dump.stack_used,
					     });
	/* A thread of the kernel has no user stack to miss. */
	if (!d->fault_is_queued)
		stream_take_with_frames(s, event, record, &mark, !has_dump || dump.regs_abi);
}
