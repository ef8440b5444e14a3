#include "record/journal.h"

#include "base/file.h"
#include "base/units.h"

/* Room for the largest chunk, which the formats of a thousand tracepoints can approach. */
#define JOURNAL_BYTES (CHUNK_MAX_BYTES + MIB)

void journal_open(struct journal *j, struct sink_options options,
		  const struct sample_layout *layouts, size_t event_count)
{
	options.bytes = JOURNAL_BYTES;
	options.node = -1;
	*j = (struct journal){
		.sink = sink_open(&options),
		.output = options.output,
		.layouts = layouts,
		.event_count = event_count,
		.snapshot = encoder_new(&(struct encoder_options){
			.layouts = layouts,
			.event_count = event_count,
			.kind = CHUNK_SNAPSHOT,
			.stream = STREAM_NO_CPU,
			.chunk_bytes = sink_chunk_bytes(JOURNAL_BYTES),
		}),
	};
}

void journal_close(struct journal *j)
{
	if (j->sink)
		sink_is_idle(j->sink);
	sink_close(j->sink);
	encoder_free(j->snapshot);
}

static int put(struct journal *j, enum chunk_kind kind, uint32_t *sequence, uint64_t time,
	       const struct field *schema, const void *object)
{
	struct chunk_header header = {
		.kind = kind,
		.flags = chunk_flags(kind),
		.stream = STREAM_NO_CPU,
		.sequence = *sequence,
		.min_time = time,
		.max_time = time,
	};
	int rc = sink_put_object(j->sink, &header, schema, object);

	*sequence += !rc;
	return rc;
}

int journal_put_meta(struct journal *j, const struct meta *meta)
{
	return put(j, CHUNK_META, &j->meta_sequence, meta->start.time, meta_schema, meta);
}

int journal_put_symbols(struct journal *j, const struct symbol_block *block)
{
	return put(j, CHUNK_SYMBOLS, &j->symbols_sequence, 0, symbol_block_schema, block);
}

int journal_put_status(struct journal *j, struct status *status)
{
	/* Not getrusage(): its peak carries over from whatever ran before the exec. */
	char *memory = file_read_text("/proc/self/status");

	status->recorder_rss_bytes = file_field(memory, "VmHWM", 0) * KIB;
	free(memory);
	/* io_uring's workers are threads of this process, so they are in this figure. */
	status->recorder_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	status->uses_io_uring = !output_used_plain_writes(j->output);
	status->chunks = status->finished ? output_chunks(j->output) : 0;
	return put(j, CHUNK_STATUS, &j->status_sequence, status->now.time, status_schema, status);
}

bool journal_add_snapshot(struct journal *j, const struct sideband *record, uint64_t time)
{
	record_word words[SIDEBAND_MAX_BYTES / 8];
	size_t event = j->event_count - 1;

	return encoder_add(j->snapshot, event,
			   sideband_build(record, &j->layouts[event], time, words), time);
}

int journal_flush_snapshot(struct journal *j)
{
	struct chunk_draft draft;
	int rc;

	if (encoder_is_empty(j->snapshot))
		return 0;
	encoder_draft(j->snapshot, &draft);
	rc = sink_put(j->sink, &draft);
	if (!rc)
		encoder_restart(j->snapshot);
	return rc;
}
