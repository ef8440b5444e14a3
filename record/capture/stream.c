#include "record/capture/stream.h"

#include "base/units.h"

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
		.stack_tree = drain->stack_tree && !is_sideband,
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

	if (!s->encoder || encoder_is_empty(s->encoder))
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

void stream_close_gap(struct stream *s, uint64_t total_lost, uint64_t end)
{
	total_lost = sum_known(total_lost, s->lost_earlier);
	if (total_lost != UNKNOWN && total_lost > s->lost) {
		s->lost_ahead += total_lost - s->lost;
		note_gap(s, total_lost - s->lost, end, 0);
		s->last_time = end;
	}
}

void stream_take_lost(struct stream *s, uint64_t lost, uint64_t time)
{
	uint64_t known = MIN(lost, s->lost_ahead);

	s->lost_ahead -= known;
	if (lost > known)
		note_gap(s, lost - known, time, 1);
}

void stream_take_with_frames(struct stream *s, uint32_t event,
			     const struct perf_event_header *record, const record_word *frames,
			     size_t count)
{
	const record_word *words = (const record_word *)record;
	size_t length_at = s->drain->layouts[event].head_words,
	       end = length_at + 1 + words[length_at];
	size_t room = (UINT16_MAX - record->size) / 8, kept = MIN(count, room);
	record_word *out = (record_word *)((uint8_t *)s->drain->scratch + SCRATCH_BYTES / 4);

	/* These few words are read again at once, which is slow unless they were written whole. */
	for (size_t i = 0; i < record->size / 8U; i++)
		out[i < end ? i : i + kept] = words[i];
	if (kept == 1)
		out[end] = *frames;
	else
		memcpy(out + end, frames, 8 * kept);
	out[0] = words[0] + ((uint64_t)kept << 51);
	out[length_at] = words[length_at] + kept;
	if (kept && kept < count)
		out[end + kept - 1] = CHAIN_CUT;
	stream_count_stacks(s, event, kept < count ? CHAIN_CUT : kept ? frames[kept - 1] : 0, 1);
	stream_take_sample(s, event, (const struct perf_event_header *)out);
}
