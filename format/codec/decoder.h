/* Gives back the records of a chunk, one at a time. The chunk's bytes are not trusted. */
#pragma once

#include "events/sample.h"
#include "format/chunk.h"

struct decoded {
	const struct perf_event_header *record; /* valid until the decoder is next used */
	uint32_t event;
	uint64_t time;
};

struct decoder;

/* The memory that a decoder needs besides the decoded chunk, and what stack dumps add to that. */
#define DECODER_BYTES (192 * KIB)
#define DECODER_SHADOW_BYTES (512 * KIB)

/* The decoder borrows @layouts until it is freed. */
struct decoder *decoder_new(const struct sample_layout *layouts, size_t event_count);
void decoder_free(struct decoder *dec);

/* Decompresses a chunk, after which @payload is not needed. Returns false if it is malformed. */
bool decoder_start(struct decoder *dec, const struct chunk_header *header, const uint8_t *payload);

/*
 * Returns 1 with the next record, 0 at the end, or -EBADMSG. The record equals the one that was
 * encoded, except that the unused tail of a stack dump is zero. A record outside the header's times
 * or beyond its raw bytes counts as malformed, so a caller can rely on what headers say.
 */
int decoder_next(struct decoder *dec, struct decoded *out);
