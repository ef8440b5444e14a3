/* Finds the whole chunks of a file, whatever lies between them. */
#pragma once

#include "base/buffer.h"
#include "format/chunk.h"
#include "format/schema.h"
#include "read/file/limits.h"

/* Set @fd and zero the rest. */
struct scan {
	int fd;
	uint64_t offset; /* of the first byte not yet judged */
	uint64_t chunks, damaged_chunks, skipped_bytes;
	bool later_version; /* a sound header of a later format was met */
	bool in_damage;
	bool expects_more;     /* the caller's: a chunk that is cut short is waited for */
	struct limits *limits; /* the caller's, or NULL; the scan ends where one is passed */
	struct buffer window;
	uint64_t window_at;
};

/* Valid until the next call. */
struct found_chunk {
	struct chunk_header header;
	uint64_t offset;
	const uint8_t *bytes; /* the header as stored, then the payload */
};

/* Returns 1 with a chunk whose checksums hold, 0 at the end, or a negative errno. */
int scan_next(struct scan *s, struct found_chunk *chunk);
void scan_fini(struct scan *s);

/* Decodes a chunk that holds one object, through @scratch. False if it is malformed. */
bool found_chunk_decode(const struct found_chunk *chunk, struct buffer *scratch,
			const struct field *schema, void *object);

/* Returns the list in such a chunk that has more items than the format allows, or NULL. */
const struct field *found_chunk_overflow(const struct found_chunk *chunk, struct buffer *scratch,
					 const struct field *schema);
