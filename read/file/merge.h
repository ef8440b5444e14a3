/* Merges the records of many chunks by time. It holds only the chunks that overlap the present. */
#pragma once

#include "read/file/recording.h"

#define KIND_BIT(kind) (1U << (kind))
#define SIDEBAND_KINDS (KIND_BIT(CHUNK_SIDEBAND) | KIND_BIT(CHUNK_SNAPSHOT))

struct merged {
	struct decoded decoded;
	const struct chunk_ref *chunk;
	const struct client_record
		*client; /* from a client chunk; @decoded then has only the time */
};

struct merge;

/* Returns the most memory that a merge of @r can hold in open chunks. */
uint64_t merge_peak_bytes(const struct recording *r);

/* Covers the chunks of @kinds that reach into [@from, @to], on the recording's clock. */
struct merge *merge_open(struct recording *r, unsigned int kinds, uint64_t from, uint64_t to);

/* Of the chunks that begin after @to and are not open yet, only those of @kinds will be read. */
void merge_end_at(struct merge *m, uint64_t to, unsigned int kinds);
void merge_close(struct merge *m);

/*
 * Fills @out, which is valid until the next call. One stream's records of equal time keep their
 * order. Returns false at the end, and at a live recording's horizon until that has moved.
 */
bool merge_next(struct merge *m, struct merged *out);
