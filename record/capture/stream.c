#include "record/capture/stream.h"

#include "base/units.h"
#include "events/sideband.h"

/* The kernel can refill the ring while the rest of it is still being read. */
#define RELEASE_STEP_BYTES (64 * KIB)

void stream_init(struct stream *s, struct drain *drain, struct cpu_ledger *ledger, bool is_sideband,
		 uint64_t now)
{
	s->drain = drain;
	s->ledger = ledger;
	s->is_sideband = is_sideband;
	s->last_time = now;
	s->encoder = encoder_new(&(struct encoder_options){
		.layouts = drain->layouts,
		.event_count = drain->event_count,
		.kind = is_sideband ? CHUNK_SIDEBAND : CHUNK_SAMPLES,
		.stream = ledger->cpu,
		.chunk_bytes = drain->chunk_bytes,
	});
}

void stream_fini(struct stream *s)
{
	encoder_free(s->encoder);
	s->encoder = NULL;
}

int stream_flush(struct stream *s)
{
	struct chunk_draft draft;
	int rc;

	if (encoder_is_empty(s->encoder))
		return 0;
	encoder_draft(s->encoder, &draft);
	rc = sink_put(s->drain->sink, &draft);
	if (rc)
		return rc;
	encoder_restart(s->encoder);
	s->full = false;
	return 0;
}

static void note_gap(struct stream *s, uint64_t lost, uint64_t end, uint64_t lost_records)
{
	s->lost += lost;
	cpu_ledger_add_gap(s->ledger, (struct gap){
					      .kind = s->is_sideband ? GAP_SIDEBAND : GAP_SAMPLES,
					      .start = s->last_time,
					      .end = end,
					      .lost = lost,
					      .lost_records = lost_records,
				      });
}

bool stream_may_have_overflowed(const struct stream *s)
{
	return s->ring.head - s->pass_starts[1] + RECORD_MAX_BYTES > s->ring.size;
}

void stream_close_gap(struct stream *s, uint64_t total_lost, uint64_t end)
{
	if (total_lost != UNKNOWN && total_lost > s->lost) {
		s->lost_ahead += total_lost - s->lost;
		note_gap(s, total_lost - s->lost, end, 0);
		s->last_time = end;
	}
}

static void take_lost(struct stream *s, uint64_t lost, uint64_t time)
{
	uint64_t known = MIN(lost, s->lost_ahead);

	s->lost_ahead -= known;
	if (lost > known)
		note_gap(s, lost - known, time, 1);
}

bool stream_is_quiet(struct stream *s)
{
	if (s->ring.control)
		perf_ring_refresh(&s->ring);
	return s->ring.head == s->ring.tail;
}

static inline uint32_t event_of(const struct stream *s, uint64_t id)
{
	uint64_t found = map_get(&s->ledger->events_by_id, id);

	return found ? found - 1 : s->drain->event_count - 1;
}

static void take_other(struct stream *s, const struct perf_event_header *record)
{
	/* Every event has the same trailer, and the id is its last word. */
	uint32_t event = event_of(s, record_trailer(record, 1));
	uint64_t time = record_time(&s->drain->layouts[event], record);
	struct cpu_ledger *ledger = s->ledger;
	struct sideband parsed;

	switch (record->type) {
	case PERF_RECORD_LOST:
		take_lost(s, record_field(record, LOST_COUNT_AT), time);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		ledger->entries[event].dropped += record_field(record, LOST_SAMPLES_COUNT_AT);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		cpu_ledger_throttle(ledger, event_of(s, record_field(record, THROTTLE_ID_AT)), time,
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

/* Takes the samples after @record that are like it, and returns how many. */
static inline size_t take_repeats(struct stream *s, const struct sample_layout *layout,
				  const struct perf_event_header *record)
{
	const record_word *words = (const record_word *)record, *next = words + layout->head_words;
	size_t bytes = perf_ring_following(&s->ring, record), count;

	/* Another event or instruction is the usual end, and is cheap to rule out. */
	if (bytes < record->size || next[1] != words[1] ||
	    next[layout->ip_at] != words[layout->ip_at])
		return 0;
	count = encoder_add_repeats(s->encoder, record, MIN(bytes, RELEASE_STEP_BYTES));
	s->full = encoder_is_full(s->encoder);
	s->ring.tail += count * record->size;
	return count;
}

static inline void take_sample(struct stream *s, const struct perf_event_header *record)
{
	const record_word *words = (const record_word *)record;
	uint32_t event = event_of(s, words[1]);
	const struct sample_layout *layout = &s->drain->layouts[event];
	struct ledger_entry *entry = &s->ledger->entries[event];
	uint64_t count = 1;

	if (s->drain->code)
		hit_set_note(&s->drain->hits, layout, record);
	s->full = encoder_add(s->encoder, event, record, words[layout->time_at]);
	if (!layout->has_body)
		count += take_repeats(s, layout, record);
	s->last_time = words[(count - 1) * layout->head_words + layout->time_at];
	s->samples += count;
	entry->samples += count;
	if (layout->period_at)
		entry->period += count * words[layout->period_at];
}

int stream_drain(struct stream *s)
{
	struct perf_ring *ring = &s->ring;
	int rc = 0;

	if (!ring->control)
		return 0;
	perf_ring_refresh(ring);
	if (ring->head != ring->tail) {
		s->pass_starts[1] = s->pass_starts[0];
		s->pass_starts[0] = ring->tail;
	}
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
		if (record->type == PERF_RECORD_SAMPLE)
			take_sample(s, record);
		else
			take_other(s, record);
		perf_ring_consume(ring, record);
	}
	perf_ring_release(ring);
	return rc;
}
