/*
 * Samples of one CPU that wait for their stacks to be unwound. The reader adds them, an unwinder
 * finishes them where they lie, and the reader then takes them out, as from any other source.
 *
 *   reader                          unwinder
 *   write a job                     (B) acquire added
 *   (A) release added               write the job's frames
 *   (D) acquire done                (C) release done
 *
 * A-B: a visible job is complete.  C-D: a finished job has its frames.
 */
#pragma once

#include <stdatomic.h>

#include "record/capture/source.h"
#include "symbols/unwind.h"

#define STACK_MAX_REGS 33

/* The sample follows this, without its user frames, and then the stack's bytes or its frames. */
struct stack_job {
	uint32_t bytes; /* of all that; 0 sends the queue back to its start */
	uint32_t event;
	uint32_t stack_bytes, frame_words;
	bool has_dump; /* false for a completion, which only keeps its place after its fault */
	uint32_t pid;
	uint64_t time;
	uint64_t missed, salt; /* as in struct bpf_dump, or 0 */
	uint64_t reg_mask, regs[STACK_MAX_REGS];
};

struct stack_queue {
	struct cpu_source source;
	uint8_t *memory; /* NULL if no stacks are unwound */
	size_t size;
	int wake_fd;	/* the unwinder's eventfd */
	bool is_closed; /* it refuses jobs, so that it can run empty */
	uint64_t taken, head;
	_Atomic uint64_t added, done;
};

extern const struct cpu_source_ops stack_queue_ops;

void stack_queue_init(struct stack_queue *q, size_t size, int wake_fd);
void stack_queue_fini(struct stack_queue *q);

/*
 * Adds @record, and @dump with it unless that is NULL. Returns the job, in which the caller may set
 * more before its next call; or NULL if there is no room.
 */
struct stack_job *stack_queue_add(struct stack_queue *q, uint32_t event,
				  const struct perf_event_header *record,
				  const struct stack_dump *dump);

/* Hands the jobs that were added to the unwinder. */
void stack_queue_submit(struct stack_queue *q);

/* Returns the time of the oldest sample in the queue, or UINT64_MAX. */
uint64_t stack_queue_oldest(const struct stack_queue *q);

/* Returns the job at position *@at, which must be before the end, and moves *@at past it. */
struct stack_job *stack_queue_next(const struct stack_queue *q, uint64_t *at);

static inline record_word *stack_job_stack(struct stack_job *job)
{
	return (record_word *)(job + 1) + ((const struct perf_event_header *)(job + 1))->size / 8;
}

/* A stack has at most one frame for each word, and room is kept for its first frame and marks. */
static inline size_t stack_job_room_words(const struct stack_job *job)
{
	return job->stack_bytes / 8 + 6;
}
