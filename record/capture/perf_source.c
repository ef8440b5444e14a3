#include "record/capture/perf_source.h"

#include <sys/mman.h>

#include <errno.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "events/group_reads.h"
#include "events/sideband.h"

/* The library has one segment of code, so each load of it gives one such record. */
static bool loads_markers(const struct sideband *m)
{
	return m->type == PERF_RECORD_MMAP2 && (m->prot & PROT_EXEC) &&
	       !strcmp(basename(m->name), "libumrec-markers.so");
}

static void take_other(struct stream *s, const struct perf_event_header *record)
{
	/* Every event has the same trailer, and the id is its last word. */
	uint32_t event = stream_event_of(s, record_trailer(record, 1));
	uint64_t time = record_time(&s->drain->layouts[event], record);
	struct cpu_ledger *ledger = s->ledger;
	struct sideband parsed;

	switch (record->type) {
	case PERF_RECORD_LOST:
		stream_take_lost(s, record_field(record, LOST_COUNT_AT), time);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		ledger->entries[event].dropped += record_field(record, LOST_SAMPLES_COUNT_AT);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		cpu_ledger_throttle(ledger,
				    stream_event_of(s, record_field(record, THROTTLE_ID_AT)), time,
				    record->type == PERF_RECORD_THROTTLE);
		break;
	case PERF_RECORD_COMM:
		ledger->execs += !!(record->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_MMAP2:
		if (!sideband_parse(record, &parsed))
			break;
		ledger->processes += parsed.type == PERF_RECORD_FORK && parsed.pid == parsed.tid;
		ledger->marker_loads += loads_markers(&parsed);
		if (s->drain->code)
			code_map_note(s->drain->code, &parsed, time);
		break;
	default:
		break;
	}
	if (s->is_sideband ? record->type != PERF_RECORD_LOST : record_is_switch(record))
		ledger->entries[event].samples++;
	s->last_time = time;
	s->full = encoder_add(s->encoder, event, record, time);
}

/* Takes the samples after @record that are like it. */
static inline void take_repeats(struct perf_source *p, uint32_t event,
				const struct perf_event_header *record)
{
	struct stream *s = &p->source.stream;
	const struct sample_layout *layout = &s->drain->layouts[event];
	const record_word *words = (const record_word *)record, *next = words + layout->head_words;
	size_t bytes = perf_ring_following(&p->ring, record), count;

	/* Another event or instruction is the usual end, and is cheap to rule out. */
	if (layout->has_body || bytes < record->size || next[1] != words[1] ||
	    next[layout->ip_at] != words[layout->ip_at])
		return;
	count = encoder_add_repeats(s->encoder, record, MIN(bytes, RELEASE_STEP_BYTES));
	s->full = encoder_is_full(s->encoder);
	p->ring.tail += count * record->size;
	stream_count_samples(s, event, words + count * layout->head_words, count);
}

/* Returns false if the stream filled first. The same record must then be given again. */
static bool take_group(struct perf_source *p, uint32_t leader,
		       const struct perf_event_header *record)
{
	struct group_reads *groups = &p->groups;
	struct stream *s = &p->source.stream;
	struct group_sample g = { &groups->layouts[leader], record, groups->by_thread };
	record_word *out = (record_word *)((uint8_t *)s->drain->scratch + SCRATCH_BYTES / 2);

	for (bool whole = group_sample_parse(&g); whole && groups->next_member < g.members;
	     groups->next_member++) {
		size_t i = groups->next_member;
		uint32_t event = stream_event_of(s, group_sample_id(&g, i));
		const struct sample_layout *layout = &s->drain->layouts[event];
		uint64_t period;

		if (s->full)
			return false;
		period = group_sample_advance(&g, i, &groups->counts);
		/* The ledger books what an exact leader lost, so its periods must not. */
		if (event_is_exact(&groups->events->items[event]))
			period = g.parsed.period;
		if ((period || !i) && group_sample_fits(&g, layout))
			stream_take_sample(s, event,
					   group_sample_build(&g, i, period, layout, out));
	}
	groups->next_member = 0;
	return true;
}

static int drain(struct cpu_source *source)
{
	struct perf_source *p = (struct perf_source *)source;
	struct stream *s = &source->stream;
	struct perf_ring *ring = &p->ring;
	int rc = 0;

	if (!ring->control)
		return 0;
	perf_ring_refresh(ring);
	if (ring->head != ring->tail) {
		p->pass_starts[1] = p->pass_starts[0];
		p->pass_starts[0] = ring->tail;
	}
	if (p->feed.programs)
		sideband_feed_catch_up(&p->feed, s->drain->scratch);
	if (p->dumps.queue)
		dumps_begin_pass(&p->dumps, ring);
	if (s->drain->discard)
		ring->tail = ring->head;
	/* The program, or other rings, have had the cache since the last pass. */
	if (ring->head - ring->tail >= RELEASE_STEP_BYTES)
		encoder_prefetch(s->encoder);
	for (const struct perf_event_header *record;;) {
		if (s->full || ring->tail - ring->released >= RELEASE_STEP_BYTES) {
			perf_ring_release(ring);
			rc = s->full ? stream_flush(s) : 0;
		}
		record = rc ? NULL : perf_ring_peek(ring, s->drain->scratch);
		if (!record)
			break;
		if (record->type == PERF_RECORD_SAMPLE) {
			uint32_t event = stream_event_of(s, ((const record_word *)record)[1]);

			if (p->groups.layouts && p->groups.events->items[event].reads_group) {
				if (!take_group(p, event, record))
					continue;
			} else if (p->dumps.queue) {
				dumps_take_sample(&p->dumps, s, event, record, ring);
			} else {
				stream_take_sample(s, event, record);
				take_repeats(p, event, record);
			}
		} else {
			take_other(s, record);
		}
		perf_ring_consume(ring, record);
	}
	perf_ring_release(ring);
	if (p->dumps.queue)
		dumps_end_pass(&p->dumps, s->drain->discard);
	return rc;
}

/* A descriptor whose task has ended reports POLLHUP for ever, so the next one takes its place. */
static int poll_fd(struct cpu_source *source, bool hung_up)
{
	struct perf_source *p = (struct perf_source *)source;

	p->polled += hung_up;
	return p->polled < source->counters.len ? source->counters.items[p->polled].fd : -1;
}

static bool is_quiet(struct cpu_source *source)
{
	struct perf_ring *ring = &((struct perf_source *)source)->ring;

	if (ring->control)
		perf_ring_refresh(ring);
	return ring->head == ring->tail;
}

static double fill(const struct cpu_source *source)
{
	const struct perf_ring *ring = &((const struct perf_source *)source)->ring;

	return ring->control ? perf_ring_fill(ring) : 0;
}

static uint64_t counts(struct cpu_source *source, struct ledger_entry *entries, bool drained)
{
	const struct perf_source *p = (struct perf_source *)source;
	bool never_full = drained && !source->stream.is_sideband && !source->stream.lost &&
			  p->ring.head - p->pass_starts[1] + RECORD_MAX_BYTES <= p->ring.size;
	uint64_t sum = 0;

	array_for_each (c, &source->counters) {
		struct ledger_entry *entry = &entries[c->event];
		uint64_t lost = counter_read(c, entry);

		/* Some kernels count skipped timer samples as lost. Those make no gap. */
		if ((never_full || c->runs_bpf) && lost != UNKNOWN) {
			entry->dropped += lost;
			c->skipped += lost;
			lost = 0;
		}
		entry->lost = sum_known(entry->lost, lost);
		sum = sum_known(sum, lost);
	}
	return sum;
}

static void close_ring(struct cpu_source *source)
{
	struct perf_source *p = (struct perf_source *)source;

	sideband_feed_attach(&p->feed, NULL);
	perf_ring_unmap(&p->ring);
	perf_ring_unmap(&p->dumps.ring);
	counters_close(&p->dumps.counters);
	map_free(&p->groups.counts);
	p->groups.next_member = 0;
	p->dumps.polled = 0;
	p->polled = 0;
}

const struct cpu_source_ops perf_source_ops = {
	poll_fd, drain, is_quiet, fill, counts, close_ring
};

static int map_ring(struct perf_ring *ring, const struct counter_list *list, size_t bytes)
{
	int rc = list->len ? perf_ring_map(ring, list->items[0].fd, bytes) : 0;

	for (size_t i = 1; i < list->len && !rc; i++) {
		if (ioctl(list->items[i].fd, PERF_EVENT_IOC_SET_OUTPUT, list->items[0].fd))
			rc = -errno;
	}
	return rc;
}

int perf_source_map(struct perf_source *p, size_t bytes, size_t dump_bytes)
{
	int rc = map_ring(&p->ring, &p->source.counters, bytes);

	sideband_feed_attach(&p->feed, &p->ring);
	return rc ? rc : map_ring(&p->dumps.ring, &p->dumps.counters, dump_bytes);
}
