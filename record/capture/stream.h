/* The hot path: one source's records go through an encoder to a sink, and its losses are noted. */
#pragma once

#include "events/chain.h"
#include "format/codec/encoder.h"
#include "record/capture/cpu_ledger.h"
#include "record/names/code_map.h"

/* A source gives room back in steps of this size, so the kernel can refill it meanwhile. */
#define RELEASE_STEP_BYTES (64 * KIB)

/* A reader has this much scratch memory. A source may use any of it but the second quarter. */
#define SCRATCH_BYTES (4UL * UINT16_MAX + 4)

/* What all the streams of one reader share. */
struct drain {
	const struct sample_layout *layouts; /* the side-band event's is the last */
	size_t event_count;
	struct sink *sink;
	size_t chunk_bytes;
	bool stack_tree;
	bool discard;	       /* release records unread: the floor that the benchmark measures */
	struct code_map *code; /* NULL if no names are to be stored */
	struct hit_set hits;
	void *scratch; /* SCRATCH_BYTES */
};

struct stream {
	struct drain *drain;
	struct cpu_ledger *ledger;
	struct encoder *encoder;
	bool is_sideband;
	bool full;	    /* stream_flush() must succeed before the stream takes another record */
	uint64_t last_time; /* where a gap would start */
	uint64_t samples;
	uint64_t lost;	       /* in all its gaps so far */
	uint64_t lost_ahead;   /* of those, what a LOST record is yet to report */
	uint64_t lost_earlier; /* of those, what was lost before the source was last opened */
};

void stream_init(struct stream *s, struct drain *drain, struct cpu_ledger *ledger, bool is_sideband,
		 uint64_t now);
void stream_fini(struct stream *s);

/* Writes the part-full chunk. Returns 0 or -ENOBUFS. */
int stream_flush(struct stream *s);

/* Notes the kernel's report that @lost records found no room before @time. */
void stream_take_lost(struct stream *s, uint64_t lost, uint64_t time);

/* When the source is empty, makes a gap of whatever part of @total_lost was never reported. */
void stream_close_gap(struct stream *s, uint64_t total_lost, uint64_t end);

/* Returns the event that has the kernel's @id, or else the side-band's. */
static inline uint32_t stream_event_of(const struct stream *s, uint64_t id)
{
	uint64_t found = map_get(&s->ledger->events_by_id, id);

	return found ? found - 1 : s->drain->event_count - 1;
}

/* Books @count encoded samples of one period, of which @last is the latest. */
static inline void stream_count_samples(struct stream *s, uint32_t event, const record_word *last,
					uint64_t count)
{
	const struct sample_layout *layout = &s->drain->layouts[event];
	struct ledger_entry *entry = &s->ledger->entries[event];

	s->last_time = last[layout->time_at];
	s->samples += count;
	entry->samples += count;
	if (layout->period_at)
		entry->period += count * last[layout->period_at];
}

static inline void stream_take_sample(struct stream *s, uint32_t event,
				      const struct perf_event_header *record)
{
	const struct sample_layout *layout = &s->drain->layouts[event];
	const record_word *words = (const record_word *)record;

	if (s->drain->code)
		hit_set_note(&s->drain->hits, layout, record);
	s->full = encoder_add(s->encoder, event, record, words[layout->time_at]);
	stream_count_samples(s, event, words, 1);
}

/* Books the stacks of @count samples that were unwound, by the @last word of their chain. */
static inline void stream_count_stacks(struct stream *s, uint32_t event, uint64_t last,
				       uint64_t count)
{
	struct stack_counts *counts = &s->ledger->entries[event].stacks;

	*(last == CHAIN_CUT	  ? &counts->cut
	  : last == CHAIN_MISSING ? &counts->missing
				  : &counts->whole) += count;
}

/* Takes a sample, with @count @frames added to the end of its call chain, and books its stack. */
void stream_take_with_frames(struct stream *s, uint32_t event,
			     const struct perf_event_header *record, const record_word *frames,
			     size_t count);
