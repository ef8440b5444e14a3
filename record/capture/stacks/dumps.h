/*
 * Takes the stack dumps out of perf's samples, for --stacks without BPF.
 *
 * A sampled event has its dump in its own sample. A fault does not: the dump comes from a second
 * event, with a ring of its own. When that ring is full, the fault is kept and its stack is
 * missing.
 */
#pragma once

#include "record/capture/stacks/queue.h"
#include "ringbuf/perf_ring.h"

struct dumps {
	const struct event_list *events;
	const struct sample_layout *layouts; /* of each event's samples that have dumps */
	struct stack_queue *queue;
	struct counter_list counters; /* the second events */
	size_t polled;		      /* the first of them whose task is not known to have ended */
	struct perf_ring ring;
	bool skips;	      /* during this pass, because the faults are falling behind */
	uint64_t skips_until; /* on CLOCK_MONOTONIC */
	bool fault_is_queued; /* so its completion must follow it there */
};

/* Returns the descriptor to poll for the ring of dumps, as cpu_source_ops.fd does. */
int dumps_poll_fd(struct dumps *d, bool hung_up);

/* These enclose a pass over @samples, which has just been refreshed. */
void dumps_begin_pass(struct dumps *d, const struct perf_ring *samples);
void dumps_end_pass(struct dumps *d, bool discard);

/* Takes @record, which is at the tail of @samples, into the queue or else into @s. */
void dumps_take_sample(struct dumps *d, struct stream *s, uint32_t event,
		       const struct perf_event_header *record, const struct perf_ring *samples);
