/*
 * A recording without what would hide its decoders from a fuzzer: checksums, compression and
 * lengths. Each chunk is a mark, the header from its kind on, and the counts; each of its columns
 * is another mark and the decoded bytes. Any bytes in this form make sound chunks.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

bool is_loose(const uint8_t *data, size_t len);

/* Appends the loose form of the leading whole chunks of a real recording. */
void loose_from_chunks(const uint8_t *data, size_t len, struct buffer *out);

/* Appends the real recording. */
void loose_to_chunks(const uint8_t *data, size_t len, struct buffer *out);

/* Makes the header of the loose @chunk allow records of any time, and more bytes of them. */
void loose_widen(uint8_t *chunk, size_t len);

/* Where the only column of the loose @chunk begins, if it holds an object; else 0. */
size_t loose_object_at(const uint8_t *chunk, size_t len);

/* The offset of the first chunk after @from, or @len. */
size_t loose_next_chunk(const uint8_t *data, size_t len, size_t from);
