#include "record/capture/stacks/queue.h"

#include <sys/eventfd.h>

/* An empty queue starts over once it is this far in, so that few of its pages are ever resident. */
#define WARM_BYTES (512 * KIB)

void stack_queue_init(struct stack_queue *q, size_t size, int wake_fd)
{
	q->memory = pages_alloc(size);
	q->size = size;
	q->wake_fd = wake_fd;
}

void stack_queue_fini(struct stack_queue *q)
{
	if (q->memory)
		pages_free(q->memory, q->size);
}

static struct stack_job *job_at(const struct stack_queue *q, uint64_t position)
{
	return (struct stack_job *)(q->memory + position % q->size);
}

struct stack_job *stack_queue_next(const struct stack_queue *q, uint64_t *at)
{
	struct stack_job *job;

	if (!job_at(q, *at)->bytes)
		*at += q->size - *at % q->size;
	job = job_at(q, *at);
	*at += job->bytes;
	return job;
}

struct stack_job *stack_queue_add(struct stack_queue *q, uint32_t event,
				  const struct perf_event_header *record,
				  const struct stack_dump *dump)
{
	const struct sample_layout *layout = &q->source.stream.drain->layouts[event];
	const record_word *words = (const record_word *)record;
	struct stack_job draft = { .event = event,
				   .has_dump = dump,
				   .stack_bytes = dump ? dump->stack_len & ~7ULL : 0,
				   .pid = (uint32_t)words[layout->tid_at],
				   .time = words[layout->time_at] };
	uint64_t at = q->head, to_end = q->size - at % q->size;
	struct stack_job *job;

	draft.bytes = sizeof(draft) + record->size + 8 * stack_job_room_words(&draft);
	if (at == q->taken && q->size - to_end > WARM_BYTES) {
		/* The unwinder has nothing to do, so all the positions can move. */
		at = q->head = q->taken = at + to_end;
		atomic_store_explicit(&q->done, at, memory_order_relaxed);
	} else if (draft.bytes > to_end) {
		at += to_end;
	}
	if (q->is_closed || at + draft.bytes - q->taken > q->size)
		return NULL;
	job_at(q, q->head)->bytes = 0;
	job = job_at(q, at);
	*job = draft;
	memcpy(job + 1, record, record->size);
	if (dump) {
		job->reg_mask = dump->reg_mask;
		memcpy(job->regs, dump->regs, 8 * __builtin_popcountll(dump->reg_mask));
		memcpy(stack_job_stack(job), dump->stack, job->stack_bytes);
	}
	q->head = at + draft.bytes;
	return job;
}

void stack_queue_submit(struct stack_queue *q)
{
	if (q->head == atomic_load_explicit(&q->added, memory_order_relaxed))
		return;
	atomic_store_explicit(&q->added, q->head, memory_order_release); /* A */
	eventfd_write(q->wake_fd, 1);
}

uint64_t stack_queue_oldest(const struct stack_queue *q)
{
	uint64_t oldest = UINT64_MAX;

	for (uint64_t at = q->taken; at != q->head;) {
		uint64_t time = stack_queue_next(q, &at)->time;

		oldest = MIN(oldest, time);
	}
	return oldest;
}

static int drain(struct cpu_source *source)
{
	struct stack_queue *q = (struct stack_queue *)source;
	uint64_t done = atomic_load_explicit(&q->done, memory_order_acquire); /* D */
	struct stream *s = &source->stream;

	while (q->taken != done) {
		int rc = s->full ? stream_flush(s) : 0;
		struct stack_job *job;

		if (rc)
			return rc;
		job = stack_queue_next(q, &q->taken);
		if (job->has_dump)
			stream_take_with_frames(s, job->event, (const void *)(job + 1),
						stack_job_stack(job), job->frame_words);
		else
			stream_take_sample(s, job->event, (const void *)(job + 1));
	}
	return 0;
}

static bool is_quiet(struct cpu_source *source)
{
	const struct stack_queue *q = (struct stack_queue *)source;

	return q->taken == q->head;
}

const struct cpu_source_ops stack_queue_ops = { .drain = drain, .is_quiet = is_quiet };
