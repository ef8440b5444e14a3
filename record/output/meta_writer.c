#include "record/output/meta_writer.h"

#include <errno.h>

#include "base/file.h"
#include "base/units.h"

/* Room for the largest chunk, which the formats of a thousand tracepoints can approach. */
#define META_WRITER_BYTES (CHUNK_MAX_BYTES + MIB)
#define GAPS_PER_CHUNK 4096

struct sink *meta_writer_sink_open(struct sink_options options)
{
	options.bytes = META_WRITER_BYTES;
	options.node = -1;
	return sink_open(&options);
}

void meta_writer_open(struct meta_writer *w, struct sink *sink, struct output *output,
		      const struct sample_layout *layouts, size_t event_count)
{
	*w = (struct meta_writer){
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

void meta_writer_close(struct meta_writer *w)
{
	encoder_free(w->snapshot);
	client_encoder_free(w->clients);
}

int meta_writer_put(struct meta_writer *w, enum chunk_kind kind, uint64_t time,
		    const struct field *schema, const void *object)
{
	struct chunk_header header = {
		.kind = kind,
		.flags = chunk_flags(kind),
		.stream = STREAM_NO_CPU,
		.sequence = w->sequences[kind],
		.min_time = time,
		.max_time = time,
	};
	int rc;

	sink_redirect(w->sink, w->output);
	rc = sink_put_object(w->sink, &header, schema, object);
	w->sequences[kind] += !rc;
	return rc;
}

int meta_writer_put_meta(struct meta_writer *w, const struct meta *meta)
{
	return meta_writer_put(w, CHUNK_META, meta->start.time, meta_schema, meta);
}

int meta_writer_put_gaps(struct meta_writer *w, struct gap_list *gaps, uint64_t time)
{
	for (size_t len; (len = MIN(gaps->len, GAPS_PER_CHUNK)); gaps->len -= len) {
		struct ledger_chunk last = { .gaps = { gaps->items + gaps->len - len, len } };

		if (meta_writer_put(w, CHUNK_LEDGER, time, ledger_chunk_schema, &last))
			return -ENOBUFS;
	}
	return 0;
}

int meta_writer_put_status(struct meta_writer *w, struct status *status)
{
	/* Not getrusage(): its peak carries over from whatever ran before the exec. */
	char *memory = file_read_text("/proc/self/status");

	status->recorder_rss_bytes = file_field(memory, "VmHWM", 0) * KIB;
	free(memory);
	status->uses_io_uring = !output_used_plain_writes(w->output);
	status->chunks = status->finished ? output_chunks(w->output) : 0;
	return meta_writer_put(w, CHUNK_STATUS, status->now.time, status_schema, status);
}

bool meta_writer_add_snapshot(struct meta_writer *w, const struct sideband *record, uint64_t time)
{
	record_word words[SIDEBAND_MAX_BYTES / 8];
	size_t event = w->event_count - 1;

	return encoder_add(w->snapshot, event,
			   sideband_build(record, &w->layouts[event], time, words), time);
}

bool meta_writer_add_client(struct meta_writer *w, const struct client_record *record)
{
	if (!w->clients)
		w->clients = client_encoder_new(STREAM_NO_CPU);
	client_encoder_add(w->clients, record);
	return client_encoder_is_full(w->clients);
}

static int put_snapshot(struct meta_writer *w, struct chunk_draft *draft)
{
	draft->header.flags |= w->snapshot_flags;
	sink_redirect(w->sink, w->output);
	return sink_put(w->sink, draft);
}

int meta_writer_flush_snapshot(struct meta_writer *w)
{
	struct chunk_draft draft;

	if (!encoder_is_empty(w->snapshot)) {
		encoder_draft(w->snapshot, &draft);
		draft.header.kind = w->snapshot_kind;
		if (put_snapshot(w, &draft))
			return -ENOBUFS;
		encoder_restart(w->snapshot);
	}
	if (w->clients && !client_encoder_is_empty(w->clients)) {
		client_encoder_draft(w->clients, &draft);
		if (put_snapshot(w, &draft))
			return -ENOBUFS;
		client_encoder_restart(w->clients);
	}
	return 0;
}
