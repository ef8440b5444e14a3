#include "read/file/scan.h"

#include <errno.h>

#include "base/file.h"

#define READ_BYTES (256 * KIB)

/* A file with no chunk this far in is something else, and may be endless. */
#define MAX_LEADING_BYTES (64 * MIB)

/* Makes @len bytes at the offset available. Returns how many there are, which may be more. */
static ssize_t fill(struct scan *s, size_t len, const uint8_t **data)
{
	if (s->offset + len > s->window_at + s->window.len) {
		size_t want = MAX(len, READ_BYTES);
		ssize_t got;

		s->window.len = 0;
		got = file_read_at(s->fd, buffer_reserve(&s->window, want), want, s->offset);
		if (got < 0)
			return got;
		s->window_at = s->offset;
		s->window.len = got;
	}
	*data = s->window.data + (s->offset - s->window_at);
	return s->window_at + s->window.len - s->offset;
}

static void skip(struct scan *s, size_t len)
{
	s->damaged_chunks += !s->in_damage;
	s->in_damage = true;
	s->skipped_bytes += len;
	s->offset += len;
}

static void skip_to_magic(struct scan *s, const uint8_t *data, size_t len)
{
	const uint8_t *next = memmem(data + 1, len - 1, CHUNK_MAGIC, CHUNK_MAGIC_BYTES);

	/* A magic may straddle the end of the window. */
	skip(s, next ? (size_t)(next - data) : MAX(len, CHUNK_MAGIC_BYTES) - CHUNK_MAGIC_BYTES + 1);
}

/* False headers can lie within each other, and each would have the same bytes summed again. */
static void charge_failure(struct scan *s, size_t summed_bytes)
{
	if (s->limits)
		limits_charge(s->limits, LIMIT_SEARCHED_BYTES, summed_bytes);
}

static void note_bad_header(struct scan *s, const struct chunk_header *header, int rc)
{
	s->later_version |= rc == -EPROTO;
	if (rc == -EFBIG && s->limits)
		limits_refuse(s->limits, "bytes in one chunk", CHUNK_MAX_BYTES);
	charge_failure(s, header->header_bytes);
}

int scan_next(struct scan *s, struct found_chunk *chunk)
{
	struct chunk_header *header = &chunk->header;

	while ((s->chunks || s->offset < MAX_LEADING_BYTES) &&
	       (!s->limits || limits_hold(s->limits))) {
		const uint8_t *data = NULL;
		ssize_t len = fill(s, CHUNK_MAX_HEADER_BYTES, &data);
		size_t whole;
		int rc;

		if (len <= 0)
			return len;
		header->header_bytes = 0;
		rc = chunk_header_read(data, len, header);
		if (s->expects_more && (rc == -EAGAIN || (rc && len < CHUNK_MAGIC_BYTES)))
			return 0;
		if (rc) {
			note_bad_header(s, header, rc);
			skip_to_magic(s, data, len);
			continue;
		}
		whole = (size_t)header->header_bytes + header->payload_bytes;
		len = fill(s, whole, &data);
		if (len <= 0)
			return len;
		if (s->expects_more && (size_t)len < whole)
			return 0;
		s->in_damage = false;
		if ((size_t)len < whole ||
		    !chunk_payload_intact(header, data + header->header_bytes)) {
			/* Bytes may be missing rather than wrong, so its length is not trusted. */
			charge_failure(s, MIN((size_t)len, whole));
			skip_to_magic(s, data, len);
			continue;
		}
		chunk->offset = s->offset;
		chunk->bytes = data;
		s->offset += whole;
		s->chunks++;
		if (s->limits)
			s->limits->file_bytes += whole;
		return 1;
	}
	return 0;
}

void scan_fini(struct scan *s)
{
	buffer_free(&s->window);
}

static bool unpack_object(const struct found_chunk *chunk, struct buffer *scratch,
			  struct column columns[CHUNK_MAX_COLUMNS])
{
	return chunk_unpack(&chunk->header, chunk->bytes + chunk->header.header_bytes,
			    buffer_reserve(scratch, chunk->header.decoded_bytes), columns);
}

bool found_chunk_decode(const struct found_chunk *chunk, struct buffer *scratch,
			const struct field *schema, void *object)
{
	struct column columns[CHUNK_MAX_COLUMNS];

	return unpack_object(chunk, scratch, columns) &&
	       schema_decode(schema, object, columns[0].data, columns[0].len);
}

const struct field *found_chunk_overflow(const struct found_chunk *chunk, struct buffer *scratch,
					 const struct field *schema)
{
	struct column columns[CHUNK_MAX_COLUMNS];

	return unpack_object(chunk, scratch, columns)
		       ? schema_find_overflow(schema, columns[0].data, columns[0].len)
		       : NULL;
}
