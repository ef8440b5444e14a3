/* Turns the records of one stream into chunks. One thread uses an encoder at a time. */
#pragma once

#include "events/sample.h"
#include "format/chunk.h"
#include "format/codec/diff.h"

/* The most that one record can add to a chunk. */
#define ENCODED_RECORD_MAX (80 * KIB)

struct encoder_options {
	const struct sample_layout *layouts; /* borrowed for the encoder's life */
	size_t event_count;
	enum chunk_kind kind;
	uint32_t stream;
	size_t chunk_bytes; /* a chunk is full at this size, before compression */
	bool stack_tree;    /* store each call chain once; no event may then have stack dumps */
	diff_fn *diff;	    /* NULL for the fastest */
};

struct encoder;

struct encoder *encoder_new(const struct encoder_options *options);
void encoder_free(struct encoder *enc);

/*
 * Adds a record whose size is a multiple of 8, to an encoder that is not full. For a sample, @time
 * must be record_time(); for other records the caller chooses. Returns whether it is now full.
 */
bool encoder_add(struct encoder *enc, uint32_t event, const struct perf_event_header *record,
		 uint64_t time);

/*
 * Adds a run of samples as encoder_add() would, but faster. A loop over memory gives such runs.
 * @record must be the one just added, and @bytes of records must follow it in memory. The run ends
 * at a record that differs in more than time and address, or when the encoder is full. Returns how
 * many records were added.
 */
size_t encoder_add_repeats(struct encoder *enc, const struct perf_event_header *record,
			   size_t bytes);

/* The last one or two samples that were added to the present chunk, such as a fault and its end. */
struct pattern {
	unsigned int len;
	uint32_t events[2];
	uint16_t sizes[2];
};

/* One more occurrence of a pattern. Its samples share an address. */
struct occurrence {
	uint64_t addr, times[2];
};

/*
 * Adds the pattern's samples again for each occurrence, as encoder_add() would, for a caller that
 * need not build them. Two samples must have the same thread and ip. Only the first may have a call
 * chain, and each at most one word of body besides. Returns how many occurrences were added, which
 * is fewer than @count if the encoder became full, and 0 if it cannot repeat those events.
 */
size_t encoder_add_occurrences(struct encoder *enc, const struct pattern *pattern,
			       const struct occurrence *occurrences, size_t count);

bool encoder_is_full(const struct encoder *enc);

/* Relabels the chunk so far, for a caller that takes several streams in turn. */
void encoder_set_stream(struct encoder *enc, uint32_t stream, uint32_t sequence);

/* Starts loading the encoder's tables into the cache. Call it before adding many records. */
void encoder_prefetch(const struct encoder *enc);

bool encoder_is_empty(const struct encoder *enc);

/* Describes the chunk so far in @draft, which is valid until the encoder next changes. */
void encoder_draft(struct encoder *enc, struct chunk_draft *draft);

/* Starts the next chunk. */
void encoder_restart(struct encoder *enc);
