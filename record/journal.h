/* The chunks that the main thread writes: metadata, status, symbols and the snapshot of /proc. */
#pragma once

#include "events/sideband.h"
#include "format/codec/encoder.h"
#include "format/meta.h"
#include "format/symbols.h"
#include "writer/sink.h"

struct journal {
	struct sink *sink; /* NULL until opened */
	struct output *output;
	const struct sample_layout *layouts;
	size_t event_count;
	struct encoder *snapshot;
	uint32_t meta_sequence, status_sequence, symbols_sequence;
};

void journal_open(struct journal *j, struct sink_options options,
		  const struct sample_layout *layouts, size_t event_count);
void journal_close(struct journal *j);

/* These return 0, or -ENOBUFS if the output is too far behind; then wait and try again. */
int journal_put_meta(struct journal *j, const struct meta *meta);
int journal_put_symbols(struct journal *j, const struct symbol_block *block);
int journal_flush_snapshot(struct journal *j);

/* Fills in the recorder's cost and the output's state first. */
int journal_put_status(struct journal *j, struct status *status);

/* Returns whether the snapshot must be flushed before it takes more. */
bool journal_add_snapshot(struct journal *j, const struct sideband *record, uint64_t time);
