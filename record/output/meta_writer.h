/* A meta writer makes the chunks of a part that no reader does: metadata, status and so on. */
#pragma once

#include "events/sideband.h"
#include "format/codec/client_codec.h"
#include "format/codec/encoder.h"
#include "format/meta.h"
#include "writer/sink.h"

struct meta_writer {
	struct sink *sink; /* borrowed; the writers of all parts share it */
	struct output *output;
	const struct sample_layout *layouts;
	size_t event_count;
	struct encoder *snapshot;
	struct client_encoder *clients;
	enum chunk_kind snapshot_kind; /* change it only after a flush */
	uint16_t snapshot_flags;
	uint32_t sequences[UINT8_MAX + 1]; /* by kind */
};

/* Opens the sink that meta writers share. It chooses the size and the node itself. */
struct sink *meta_writer_sink_open(struct sink_options options);

void meta_writer_open(struct meta_writer *w, struct sink *sink, struct output *output,
		      const struct sample_layout *layouts, size_t event_count);
void meta_writer_close(struct meta_writer *w);

/* These return 0, or -ENOBUFS if the output is too far behind. Written gaps leave their list. */
int meta_writer_put_meta(struct meta_writer *w, const struct meta *meta);
int meta_writer_put(struct meta_writer *w, enum chunk_kind kind, uint64_t time,
		    const struct field *schema, const void *object);
int meta_writer_put_gaps(struct meta_writer *w, struct gap_list *gaps, uint64_t time);
int meta_writer_flush_snapshot(struct meta_writer *w);

/* This does the same, after it has set the recorder's memory and the output's state in @status. */
int meta_writer_put_status(struct meta_writer *w, struct status *status);

/* Both return whether the snapshot must be flushed before it takes more. */
bool meta_writer_add_snapshot(struct meta_writer *w, const struct sideband *record, uint64_t time);
bool meta_writer_add_client(struct meta_writer *w, const struct client_record *record);
