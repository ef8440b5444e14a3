#include "record/output/meta_writer.h"

#include <errno.h>

#include "base/file.h"
#include "base/units.h"

/* Room for the largest chunk, which the formats of a thousand tracepoints can approach. */
#define META_WRITER_BYTES (CHUNK_MAX_BYTES + MIB)

struct sink *meta_writer_sink_open(struct sink_options options)
{
	options.bytes = META_WRITER_BYTES;
	options.node = -1;
	return sink_open(&options);
}

void meta_writer_open(struct meta_writer *j, struct sink *sink, struct output *output,
		      const struct sample_layout *layouts, size_t event_count)
{
	*j = (struct meta_writer){
		.sink = sink,
		.output = output,
		.snapshot_kind = CHUNK_SNAPSHOT,
		.layouts = layouts,
		.event_count = event_count,
		.snapshot = encoder_new(&(struct encoder_options){
			.layouts = layouts,
			.event_count = event_count,
			.kind = CHUNK_SNAPSHOT,
			.stream = STREAM_NO_CPU,
			.chunk_bytes = sink_chunk_bytes(META_WRITER_BYTES),
		}),
	};
}

void meta_writer_close(struct meta_writer *j)
{
	encoder_free(j->snapshot);
	client_encoder_free(j->clients);
}

static int put(struct meta_writer *j, enum chunk_kind kind, uint32_t *sequence, uint64_t time,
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
	int rc;

	sink_redirect(j->sink, j->output);
	rc = sink_put_object(j->sink, &header, schema, object);
	*sequence += !rc;
	return rc;
}

int meta_writer_put_meta(struct meta_writer *j, const struct meta *meta)
{
	return put(j, CHUNK_META, &j->meta_sequence, meta->start.time, meta_schema, meta);
}

int meta_writer_put_symbols(struct meta_writer *j, const struct symbol_block *block)
{
	return put(j, CHUNK_SYMBOLS, &j->symbols_sequence, 0, symbol_block_schema, block);
}

int meta_writer_put_gaps(struct meta_writer *j, const struct gap_list *gaps, uint64_t time)
{
	return put(j, CHUNK_LEDGER, &j->ledger_sequence, time, ledger_chunk_schema,
		   &(struct ledger_chunk){ .gaps = *gaps });
}

int meta_writer_put_status(struct meta_writer *j, struct status *status)
{
	/* Not getrusage(): its peak carries over from whatever ran before the exec. */
	char *memory = file_read_text("/proc/self/status");

	status->recorder_rss_bytes = file_field(memory, "VmHWM", 0) * KIB;
	free(memory);
	status->uses_io_uring = !output_used_plain_writes(j->output);
	status->chunks = status->finished ? output_chunks(j->output) : 0;
	return put(j, CHUNK_STATUS, &j->status_sequence, status->now.time, status_schema, status);
}

bool meta_writer_add_snapshot(struct meta_writer *j, const struct sideband *record, uint64_t time)
{
	record_word words[SIDEBAND_MAX_BYTES / 8];
	size_t event = j->event_count - 1;

	return encoder_add(j->snapshot, event,
			   sideband_build(record, &j->layouts[event], time, words), time);
}

bool meta_writer_add_client(struct meta_writer *j, const struct client_record *record)
{
	if (!j->clients)
		j->clients = client_encoder_new(STREAM_NO_CPU);
	client_encoder_add(j->clients, record);
	return client_encoder_is_full(j->clients);
}

static int put_snapshot(struct meta_writer *j, struct chunk_draft *draft)
{
	draft->header.flags |= j->snapshot_flags;
	sink_redirect(j->sink, j->output);
	return sink_put(j->sink, draft);
}

int meta_writer_flush_snapshot(struct meta_writer *j)
{
	struct chunk_draft draft;

	if (!encoder_is_empty(j->snapshot)) {
		encoder_draft(j->snapshot, &draft);
		draft.header.kind = j->snapshot_kind;
		if (put_snapshot(j, &draft))
			return -ENOBUFS;
		encoder_restart(j->snapshot);
	}
	if (j->clients && !client_encoder_is_empty(j->clients)) {
		client_encoder_draft(j->clients, &draft);
		if (put_snapshot(j, &draft))
			return -ENOBUFS;
		client_encoder_restart(j->clients);
	}
	return 0;
}
