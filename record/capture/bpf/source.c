#include "record/capture/bpf/source.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "events/chain.h"
#include "events/open.h"

/* For each of perf's x86 registers that a dump has, its place in the kernel's struct pt_regs. */
static const uint8_t saved_at[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };
#define SAVED_MASK 0xff01ffULL
#define SAVED_SP 7
#define STACK_PAGE_BYTES 4096
#define REPEATS_AT_ONCE 256

static void close_wakeups(struct bpf_source *b)
{
	perf_ring_unmap(&b->wakeups);
	if (b->wakeup_fd > 0)
		close(b->wakeup_fd);
	b->wakeup_fd = -1;
}

/* This event belongs to the CPU, so no thread inherits it. */
static int open_wakeups(struct bpf_source *b)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW,
					.wakeup_events = 1 };
	int rc;

	close_wakeups(b);
	b->wakeup_fd = event_open(&attr, -1, b->cpu, -1, 0);
	rc = b->wakeup_fd < 0 ? b->wakeup_fd
			      : perf_ring_map(&b->wakeups, b->wakeup_fd, getpagesize());
	return rc ? rc : bpf_program_set_wakeup(&b->tasks->bpf->loaded, b->cpu, b->wakeup_fd);
}

/*
 * Before Linux 6.3 the program can read only CLOCK_MONOTONIC. The offset moves no further than the
 * readings demand, so that their noise does not reach the samples.
 */
static void measure_offset(struct bpf_source *b)
{
	struct clock_offset *latest = &b->offsets[1];

	b->offsets[0] = *latest;
	for (int i = 0; i < 4; i++) {
		int64_t before = record_clock_now(b->clock), at = clock_ns(CLOCK_MONOTONIC);
		int64_t after = record_clock_now(b->clock);

		latest->ns = MAX(before - at, MIN(latest->at ? latest->ns : INT64_MAX, after - at));
		latest->at = at;
	}
}

static inline uint64_t time_of(const struct bpf_source *b, const struct bpf_record *r)
{
	const struct clock_offset *from = b->offsets, *to = from + 1;

	if (!to->at)
		return r->time;
	if (from->ns == to->ns || r->time <= from->at)
		return r->time + from->ns;
	return r->time + from->ns +
	       (int64_t)((double)(to->ns - from->ns) * (double)(r->time - from->at) /
			 (double)(to->at - from->at));
}

int bpf_source_open(struct bpf_source *b, int cpu, uint64_t wakeup_bytes)
{
	const struct loaded_bpf *loaded = &b->tasks->bpf->loaded;

	b->cpu = cpu;
	b->ring = bpf_ring_of(loaded, cpu);
	if (!b->ring)
		return 0;
	b->ring->wakeup_bytes = wakeup_bytes;
	if (!loaded->settings->is_prepared)
		measure_offset(b);
	return open_wakeups(b);
}

static inline const struct perf_event_header *build_sample(struct bpf_source *b, unsigned int slot,
							   const struct bpf_record *r,
							   uint64_t time, uint8_t page_shift)
{
	const struct drain *drain = b->source.stream.drain;
	uint32_t event = b->tasks->bpf->by_slot[slot];
	const struct sample_layout *l = &drain->layouts[event];
	record_word *words = drain->scratch, *end = words + l->head_words;

	/* A field that the event lacks lands in word 0, which is written last. */
	words[l->id_at] = event + 1;
	words[l->ip_at] = r->ip;
	words[l->tid_at] = (uint64_t)r->tid << 32 | r->pid;
	words[l->time_at] = time;
	words[l->addr_at] = r->addr;
	words[l->cpu_at] = b->cpu;
	words[l->period_at] = r->flags & BPF_RECORD_AWAITS ? 1 : r->period;
	if (l->type & PERF_SAMPLE_CALLCHAIN) {
		*end++ = r->chain_words;
		end = mempcpy(end, r + 1, 8 * r->chain_words);
	}
	if (l->type & PERF_SAMPLE_DATA_PAGE_SIZE)
		*end++ = page_shift ? 1ULL << page_shift : 0;
	words[0] = PERF_RECORD_SAMPLE | (uint64_t)(end - words) << 51 |
		   (uint64_t)(r->flags & BPF_RECORD_KERNEL ? PERF_RECORD_MISC_KERNEL
							   : PERF_RECORD_MISC_USER)
			   << 32;
	return (const struct perf_event_header *)words;
}

/* They were dumped as zeros, and a return address of zero would pass for the end of the stack. */
static void spoil_absent_pages(struct stack_job *job, uint64_t sp, uint64_t absent)
{
	for (uint64_t at = 0, step; absent && at < job->stack_bytes; at += step, absent >>= 1) {
		step = MIN(STACK_PAGE_BYTES - (sp + at) % STACK_PAGE_BYTES, job->stack_bytes - at);
		if (absent & 1)
			memset((uint8_t *)stack_job_stack(job) + at, 0xff, step);
	}
}

static bool queue_dump(struct bpf_source *b, uint32_t event, const struct perf_event_header *sample,
		       const struct bpf_record *r)
{
	const struct bpf_dump *dump = (const void *)((const record_word *)(r + 1) + r->chain_words);
	uint64_t regs[ARRAY_LEN(saved_at)];
	struct stack_job *job;

	for (size_t i = 0; i < ARRAY_LEN(regs); i++)
		regs[i] = dump->regs[saved_at[i]];
	job = stack_queue_add(b->queue, event, sample,
			      &(struct stack_dump){ .reg_mask = SAVED_MASK,
						    .regs = regs,
						    .stack = dump->stack,
						    .stack_len = 8 * ((const __u64 *)r + r->words -
								      dump->stack) });
	if (job) {
		job->missed = dump->missed;
		job->salt = dump->salt;
		spoil_absent_pages(job, regs[SAVED_SP], dump->absent);
	}
	return job;
}

static inline uint64_t last_frame(const struct bpf_record *r)
{
	return r->chain_words ? ((const record_word *)(r + 1))[r->chain_words - 1] : 0;
}

static inline void take_record(struct bpf_source *b, const struct bpf_record *r)
{
	const struct bpf_events *bpf = b->tasks->bpf;
	struct stream *s = &b->source.stream;
	uint32_t event = bpf->by_slot[r->slot];
	const struct perf_event_header *sample;
	uint64_t time = time_of(b, r);

	b->was_queued = false;
	if (r->flags & BPF_RECORD_LOST) {
		stream_take_lost(s, r->period, time);
		s->last_time = time;
		return;
	}
	sample = build_sample(b, r->slot, r, time, r->page_shift);
	if (r->flags & BPF_RECORD_DUMP) {
		b->was_queued = queue_dump(b, event, sample, r);
		if (!b->was_queued)
			stream_take_with_frames(s, event, sample, &(uint64_t){ CHAIN_MISSING }, 1);
		s->last_time = time;
		return;
	}
	if (bpf->tags[r->slot] & BPF_TAG_UNWINDS)
		stream_count_stacks(s, event, last_frame(r), 1);
	stream_take_sample(s, event, sample);
}

static inline void take_completion(struct bpf_source *b, const struct bpf_record *r,
				   union bpf_completion c)
{
	uint64_t time = time_of(b, r) + c.latency_ns;
	const struct perf_event_header *sample = build_sample(b, c.slot, r, time, c.page_shift);
	uint32_t event = b->tasks->bpf->by_slot[c.slot];

	if (!b->was_queued || !stack_queue_add(b->queue, event, sample, NULL))
		stream_take_sample(&b->source.stream, event, sample);
	b->source.stream.last_time = time;
}

static inline const struct bpf_record *record_at_tail(const struct bpf_source *b)
{
	return (const void *)(b->ring->data +
			      (b->tail & (b->tasks->bpf->loaded.settings->ring_bytes - 1)));
}

static inline union bpf_completion completion_of(const struct bpf_record *r)
{
	return (union bpf_completion){ .word = __atomic_load_n(&r->completion.word,
							       __ATOMIC_RELAXED) };
}

static inline bool is_like(const struct bpf_record *r, const struct bpf_record *first)
{
	const __u64 *chain = (const __u64 *)(r + 1), *first_chain = (const __u64 *)(first + 1);
	union bpf_completion c = completion_of(r);

	if (r->ip != first->ip || memcmp(r, first, offsetof(struct bpf_record, time)) != 0)
		return false;
	if (first->flags & BPF_RECORD_AWAITS)
		c.latency_ns = first->completion.latency_ns;
	return c.word == first->completion.word &&
	       (!r->chain_words || !memcmp(chain, first_chain, 8 * r->chain_words));
}

static uint16_t sample_size(const struct sample_layout *l, const struct bpf_record *r)
{
	return 8 * (l->head_words + !!(l->type & PERF_SAMPLE_DATA_PAGE_SIZE) +
		    (l->type & PERF_SAMPLE_CALLCHAIN ? 1 + r->chain_words : 0));
}

static void count_repeats(struct bpf_source *b, const struct bpf_record *first,
			  const struct pattern *pattern, size_t count)
{
	struct stream *s = &b->source.stream;

	for (unsigned int i = 0; i < pattern->len; i++) {
		struct ledger_entry *entry = &s->ledger->entries[pattern->events[i]];

		s->samples += count;
		entry->samples += count;
		if (s->drain->layouts[pattern->events[i]].period_at)
			entry->period += count * (pattern->len == 2 ? 1 : first->period);
	}
	if (b->tasks->bpf->tags[first->slot] & BPF_TAG_UNWINDS)
		stream_count_stacks(s, pattern->events[0], last_frame(first), count);
}

/* Takes the records at the tail that are like @first, which has just gone whole into the chunk. */
static void take_repeats(struct bpf_source *b, const struct bpf_record *first, uint64_t head)
{
	const struct bpf_events *bpf = b->tasks->bpf;
	struct pattern pattern = { first->flags & BPF_RECORD_AWAITS ? 2 : 1 };
	struct occurrence found[REPEATS_AT_ONCE];
	struct stream *s = &b->source.stream;
	uint64_t start = b->tail;
	size_t count = 0;

	for (; count < ARRAY_LEN(found) && b->tail != head && is_like(record_at_tail(b), first);
	     b->tail += 8UL * first->words) {
		const struct bpf_record *r = record_at_tail(b);
		uint64_t time = time_of(b, r);

		__builtin_prefetch(r + 16);
		found[count++] =
			(struct occurrence){ r->addr, { time, time + r->completion.latency_ns } };
	}
	if (!count)
		return;
	for (unsigned int i = 0; i < pattern.len; i++) {
		pattern.events[i] = bpf->by_slot[i ? first->completion.slot : first->slot];
		pattern.sizes[i] = sample_size(&s->drain->layouts[pattern.events[i]], first);
	}
	count = encoder_add_occurrences(s->encoder, &pattern, found, count);
	b->tail = start + count * 8 * first->words;
	s->full = encoder_is_full(s->encoder);
	if (count)
		s->last_time = found[count - 1].times[pattern.len - 1];
	count_repeats(b, first, &pattern, count);
}

static int take_records(struct bpf_source *b, uint64_t head)
{
	struct stream *s = &b->source.stream;

	while (b->tail != head) {
		const struct bpf_record *r = record_at_tail(b);
		bool can_repeat = !b->awaits && !(r->flags & (BPF_RECORD_LOST | BPF_RECORD_DUMP));
		union bpf_completion c;

		if (b->tail - b->ring->tail >= RELEASE_STEP_BYTES)
			__atomic_store_n(&b->ring->tail, b->tail, __ATOMIC_RELEASE); /* C */
		if (s->full && stream_flush(s))
			return -ENOBUFS;
		if (!b->awaits) {
			take_record(b, r);
			b->awaits = r->flags & BPF_RECORD_AWAITS;
		}
		if (b->awaits) {
			if (s->full)
				continue;
			/* The head was read first, so a record that is not the last is final. */
			c = completion_of(r);
			if (c.is_set)
				take_completion(b, r, c);
			else if (b->tail + 8UL * r->words == head)
				break;
			b->awaits = false;
			can_repeat &= c.is_set;
		}
		b->tail += 8UL * r->words;
		if (can_repeat && !s->full)
			take_repeats(b, r, head);
	}
	return 0;
}

static int drain(struct cpu_source *source)
{
	struct bpf_source *b = (struct bpf_source *)source;
	uint64_t head;
	int rc;

	if (!b->ring)
		return 0;
	/* The event that wakes the reader dies when its CPU goes offline. */
	if (b->failed_wakeups != __atomic_load_n(&b->ring->failed_wakeups, __ATOMIC_RELAXED)) {
		open_wakeups(b);
		b->failed_wakeups = __atomic_load_n(&b->ring->failed_wakeups, __ATOMIC_RELAXED);
	}
	if (b->wakeups.control)
		perf_ring_skip(&b->wakeups);
	head = __atomic_load_n(&b->ring->head, __ATOMIC_ACQUIRE); /* B */
	if (b->offsets[1].at)
		measure_offset(b);
	if (source->stream.drain->discard)
		b->tail = head;
	if (head - b->tail >= RELEASE_STEP_BYTES)
		encoder_prefetch(source->stream.encoder);
	rc = take_records(b, head);
	__atomic_store_n(&b->ring->tail, b->tail, __ATOMIC_RELEASE); /* C */
	stack_queue_submit(b->queue);
	return rc;
}

static int poll_fd(struct cpu_source *source, bool hung_up)
{
	struct bpf_source *b = (struct bpf_source *)source;

	if (hung_up)
		close_wakeups(b);
	return b->ring ? b->wakeup_fd : -1;
}

static bool is_quiet(struct cpu_source *source)
{
	const struct bpf_source *b = (struct bpf_source *)source;
	uint64_t head;

	if (!b->ring)
		return true;
	if (__atomic_load_n(&b->ring->busy, __ATOMIC_ACQUIRE))
		return false;
	head = __atomic_load_n(&b->ring->head, __ATOMIC_ACQUIRE);
	if (!b->awaits)
		return head == b->tail;
	return head == b->tail + 8UL * record_at_tail(b)->words &&
	       !completion_of(record_at_tail(b)).is_set;
}

static double fill(const struct cpu_source *source)
{
	const struct bpf_source *b = (const struct bpf_source *)source;

	if (!b->ring)
		return 0;
	return (double)(__atomic_load_n(&b->ring->head, __ATOMIC_RELAXED) -
			__atomic_load_n(&b->ring->tail, __ATOMIC_RELAXED)) /
	       (double)b->tasks->bpf->loaded.settings->ring_bytes;
}

static uint64_t counts(struct cpu_source *source, struct ledger_entry *entries, bool drained)
{
	struct bpf_source *b = (struct bpf_source *)source;
	const struct bpf_events *bpf = b->tasks->bpf;
	uint64_t sum = 0;

	(void)drained;
	array_for_each (c, &source->counters)
		counter_read(c, &entries[c->event]);
	for (size_t slot = 0; b->ring && slot < bpf->slots; slot++) {
		struct ledger_entry *entry = &entries[bpf->by_slot[slot]];
		const struct task_total *total = &b->tasks->totals[slot];
		uint64_t lost = __atomic_load_n(&b->ring->lost[slot], __ATOMIC_RELAXED) -
				b->lost_earlier[slot];

		entry->lost = sum_known(entry->lost, lost);
		sum += lost;
		if (route_of(b->routes, bpf->events, bpf->by_slot[slot]) != ROUTE_BPF_BY_TASK)
			continue;
		entry->counted = __atomic_load_n(&b->ring->seen[slot], __ATOMIC_RELAXED);
		entry->enabled_ns = total->enabled_ns;
		if (b->ring == bpf_ring_at(&bpf->loaded, 0)) {
			entry->counted += total->unseen;
			entry->running_ns = total->running_ns;
		}
	}
	return sum;
}

static void close_ring(struct cpu_source *source)
{
	struct bpf_source *b = (struct bpf_source *)source;

	counters_close(&b->silent);
	if (!b->ring)
		return;
	close_wakeups(b);
	/* The losses so far are in the ledger, with their gaps. */
	memcpy(b->lost_earlier, b->ring->lost, sizeof(b->lost_earlier));
	b->ring->unreported = 0;
	b->ring = NULL;
}

const struct cpu_source_ops bpf_source_ops = { poll_fd, drain, is_quiet, fill, counts, close_ring };
