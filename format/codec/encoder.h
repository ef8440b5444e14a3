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
	diff_fn *diff;	    /* NULL for the fastest */
};

struct encoder;

struct encoder *encoder_new(const struct encoder_options *options);
void encoder_free(struct encoder *enc);

/*
 * Adds a record whose size is a multiple of 8. @time is record_time() for a sample; for other
 * records it is the caller's choice. The encoder must not be full. Returns whether it is now.
 */
bool encoder_add(struct encoder *enc, uint32_t event, const struct perf_event_header *record,
		 uint64_t time);

/*
 * A faster way to the same bytes, for the samples that a loop over memory gives. @record must be
 * the one just added, with @bytes of records after it in memory. Adds those for as long as they
 * differ from it only in time and address and the encoder is not full. Returns how many.
 */
size_t encoder_add_repeats(struct encoder *enc, const struct perf_event_header *record,
			   size_t bytes);

bool encoder_is_full(const struct encoder *enc);

/* Relabels the chunk so far, for a caller that takes several streams in turn. */
void encoder_set_stream(struct encoder *enc, uint32_t stream, uint32_t sequence);

/* Starts loading its tables into the cache, ahead of many records. */
void encoder_prefetch(const struct encoder *enc);

bool encoder_is_empty(const struct encoder *enc);

/* The chunk so far, valid until the encoder next changes. */
void encoder_draft(struct encoder *enc, struct chunk_draft *draft);

/* Starts the next chunk. */
void encoder_restart(struct encoder *enc);
