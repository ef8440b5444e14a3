/*
 * The source that reads one CPU's ring of the BPF program. It turns each record into the samples
 * that the kernel would have written, so the file does not depend on the capture.
 */
#pragma once

#include "record/capture/bpf/task_events.h"
#include "record/capture/stacks/queue.h"
#include "record/plan/clock.h"
#include "ringbuf/perf_ring.h"

/* How far the recording's clock was ahead of CLOCK_MONOTONIC at one moment of the latter. */
struct clock_offset {
	uint64_t at;
	int64_t ns;
};

/* Set the members up to @queue, and then open it. */
struct bpf_source {
	struct cpu_source source;
	const struct task_events *tasks;
	const struct routes *routes;
	const struct record_clock *clock;
	struct stack_queue *queue;

	int cpu, wakeup_fd;
	struct bpf_ring *ring; /* NULL while closed, and on a CPU that is not sampled */
	struct perf_ring wakeups;
	struct counter_list silent;
	uint64_t tail, failed_wakeups;
	uint64_t lost_earlier[BPF_SLOTS];
	bool awaits;	 /* the fault at the tail has been taken, and its completion has not */
	bool was_queued; /* that fault went to the queue */
	struct clock_offset offsets[2]; /* at the last two passes */
};

extern const struct cpu_source_ops bpf_source_ops;

/* The program will wake the reader after every @wakeup_bytes. Returns 0 or a negative errno. */
int bpf_source_open(struct bpf_source *b, int cpu, uint64_t wakeup_bytes);
