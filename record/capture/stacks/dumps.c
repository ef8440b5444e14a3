#include "record/capture/stacks/dumps.h"

#include "base/units.h"
#include "events/chain.h"

/* Only interrupts, or a hypervisor, come between the two events of one fault. */
#define USUAL_DUMP_DELAY_NS (200 * NS_PER_US)

/*
 * A reader that nearly lost faults has used up its share of the CPU, and the scheduler makes such a
 * thread wait. It takes no dumps for this long, so that it runs as soon as it is woken again.
 */
#define RECOVERY_NS (200 * NS_PER_MS)

void dumps_begin_pass(struct dumps *d, const struct perf_ring *samples)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	double behind;

	d->skips = false;
	if (!d->ring.control)
		return;
	perf_ring_refresh(&d->ring);
	/* While dumps still find room, it is other events' large samples that fill the ring. */
	behind = perf_ring_fill(&d->ring) > 0.7 ? perf_ring_fill(samples) : 0;
	if (behind > 0.5)
		d->skips_until = now + RECOVERY_NS;
	/* With so many faults waiting, the ring of dumps has long been full. */
	d->skips = behind > 0.125 || now < d->skips_until;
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

/*
 * A fault's dump is written after its sample, and before its completion and the next fault. This
 * returns that bound. Other records set none, because an interrupt may have written them.
 */
static uint64_t dump_deadline(const struct dumps *d, const struct stream *s,
			      const struct perf_ring *samples,
			      const struct perf_event_header *fault, uint64_t time)
{
	struct perf_event_header header = *fault;
	struct perf_ring ahead = *samples;

	perf_ring_refresh(&ahead);
	for (perf_ring_consume(&ahead, &header); ahead.tail != ahead.head;
	     perf_ring_consume(&ahead, &header)) {
		uint32_t event;

		memcpy(&header, &(uint64_t){ perf_ring_word(&ahead, 0) }, sizeof(header));
		/* The next samples were lost, and their dumps may have been kept. */
		if (header.type == PERF_RECORD_LOST)
			return time + USUAL_DUMP_DELAY_NS;
		if (header.type != PERF_RECORD_SAMPLE)
			continue;
		event = stream_event_of(s, perf_ring_word(&ahead, 1));
		time = perf_ring_word(&ahead, s->drain->layouts[event].time_at);
		if (event_is_fault(&d->events->items[event]))
			return time;
	}
	return UINT64_MAX;
}

/* Returns the dump of the fault in @sample, or NULL if it was lost. */
static const struct perf_event_header *find_dump(struct dumps *d, const struct stream *s,
						 uint32_t event,
						 const struct perf_event_header *sample,
						 const struct perf_ring *samples, void *scratch,
						 struct sample *dump)
{
	const struct sample_layout *layout = &d->layouts[event], *own = &s->drain->layouts[event];
	const record_word *fault = (const record_word *)sample;
	const struct perf_event_header *record;
	uint64_t deadline;

	if (d->skips || !d->ring.control)
		return NULL;
	/* This comes first, so that no dump is seen whose own sample is not. */
	if (d->ring.tail == d->ring.head)
		perf_ring_refresh(&d->ring);
	if (d->ring.tail == d->ring.head)
		return NULL;
	deadline = dump_deadline(d, s, samples, sample, fault[own->time_at]);
	while ((record = perf_ring_peek(&d->ring, scratch))) {
		uint64_t time =
			record->type == PERF_RECORD_SAMPLE ? record_time(layout, record) : 0;

		if (time >= deadline)
			break;
		perf_ring_consume(&d->ring, record);
		if (time >= fault[own->time_at] && sample_parse(layout, record, dump) &&
		    dump->tid == fault[own->tid_at] >> 32 && dump->ip == fault[own->ip_at] &&
		    dump->addr == fault[own->addr_at])
			return record;
	}
	return NULL;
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
	uint8_t *scratch = (uint8_t *)s->drain->scratch + SCRATCH_BYTES / 2;
	bool is_apart = event_dumps_apart(e), has_dump = true;
	uint64_t mark = CHAIN_MISSING;
	struct sample dump;

	s->last_time = record_time(&s->drain->layouts[event], record);
	if (is_apart) {
		has_dump =
			find_dump(d, s, event, record, samples, scratch + RECORD_MAX_BYTES, &dump);
	} else if (e->unwinds && sample_parse(&d->layouts[event], record, &dump)) {
		record = strip(record, &dump.parts, (record_word *)scratch);
	} else {
		if (e->role != ROLE_COMPLETION || !d->fault_is_queued ||
		    !stack_queue_add(d->queue, event, record, NULL))
			stream_take_sample(s, event, record);
		return;
	}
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
