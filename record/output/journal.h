/* The chunks that the main thread writes to one output: metadata, status, symbols and snapshots. */
#pragma once

#include "events/sideband.h"
#include "format/codec/client_codec.h"
#include "format/codec/encoder.h"
#include "format/meta.h"
#include "format/symbols.h"
#include "writer/sink.h"

struct journal {
	struct sink *sink; /* borrowed, and shared with the other parts' journals */
	struct output *output;
	const struct sample_layout *layouts;
	size_t event_count;
	struct encoder *snapshot;
	struct client_encoder *clients;
	enum chunk_kind snapshot_kind; /* change it only after a flush */
	uint16_t snapshot_flags;
	uint32_t meta_sequence, status_sequence, symbols_sequence, ledger_sequence;
};

/* The sink that journals share. Its size and node are filled in. */
struct sink *journal_sink_open(struct sink_options options);

void journal_open(struct journal *j, struct sink *sink, struct output *output,
		  const struct sample_layout *layouts, size_t event_count);
void journal_close(struct journal *j);

/* These return 0, or -ENOBUFS if the output is too far behind; then wait and try again. */
int journal_put_meta(struct journal *j, const struct meta *meta);
int journal_put_symbols(struct journal *j, const struct symbol_block *block);
int journal_put_gaps(struct journal *j, const struct gap_list *gaps, uint64_t time);
int journal_flush_snapshot(struct journal *j);

/* Fills in the recorder's memory and the output's state first. */
int journal_put_status(struct journal *j, struct status *status);

/* Both return whether the snapshot must be flushed before it takes more. */
bool journal_add_snapshot(struct journal *j, const struct sideband *record, uint64_t time);
bool journal_add_client(struct journal *j, const struct client_record *record);
