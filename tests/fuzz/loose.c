#include "tests/fuzz/loose.h"

#include "format/chunk.h"

#define CHUNK_MARK "<chunk>"
#define COLUMN_MARK "<colum>"
#define MARK_BYTES 7

#define FIELDS_AT offsetof(struct chunk_header, kind)
#define FIELD_BYTES (offsetof(struct chunk_header, payload_bytes) - FIELDS_AT)

bool is_loose(const uint8_t *data, size_t len)
{
	return len >= MARK_BYTES && !memcmp(data, CHUNK_MARK, MARK_BYTES);
}

static size_t next_mark(const uint8_t *data, size_t len, size_t from, const char *mark)
{
	const uint8_t *at = from < len ? memmem(data + from, len - from, mark, MARK_BYTES) : NULL;

	return at ? (size_t)(at - data) : len;
}

size_t loose_next_chunk(const uint8_t *data, size_t len, size_t from)
{
	return next_mark(data, len, from + 1, CHUNK_MARK);
}

size_t loose_object_at(const uint8_t *chunk, size_t len)
{
	size_t at = next_mark(chunk, len, MARK_BYTES, COLUMN_MARK);

	return at < len && next_mark(chunk, len, at + 1, COLUMN_MARK) == len ? at + MARK_BYTES : 0;
}

void loose_widen(uint8_t *chunk, size_t len)
{
	struct chunk_header h;

	if (len < MARK_BYTES + FIELD_BYTES)
		return;
	memcpy((uint8_t *)&h + FIELDS_AT, chunk + MARK_BYTES, FIELD_BYTES);
	h.min_time = 0;
	h.max_time = UINT64_MAX;
	h.raw_bytes += 64 * KIB;
	memcpy(chunk + MARK_BYTES, (uint8_t *)&h + FIELDS_AT, FIELD_BYTES);
}

void loose_from_chunks(const uint8_t *data, size_t len, struct buffer *out)
{
	struct column columns[CHUNK_MAX_COLUMNS];
	struct buffer unpacked = { 0 };
	struct chunk_header h;

	while (len && !chunk_header_read(data, len, &h) &&
	       h.header_bytes + h.payload_bytes <= len &&
	       chunk_unpack(&h, data + h.header_bytes, buffer_reserve(&unpacked, h.decoded_bytes),
			    columns)) {
		size_t count = CHUNK_MAX_COLUMNS;

		while (count && !columns[count - 1].len)
			count--;
		buffer_append(out, CHUNK_MARK, MARK_BYTES);
		buffer_append(out, data + FIELDS_AT, FIELD_BYTES);
		buffer_append(out, data + sizeof(h), h.count_entries * sizeof(struct chunk_count));
		for (size_t i = 0; i < count; i++) {
			buffer_append(out, COLUMN_MARK, MARK_BYTES);
			buffer_append(out, columns[i].data, columns[i].len);
		}
		data += h.header_bytes + h.payload_bytes;
		len -= h.header_bytes + h.payload_bytes;
	}
	buffer_free(&unpacked);
}

/* @data follows the chunk's mark. */
static void put_chunk(struct packer *packer, const uint8_t *data, size_t len, struct buffer *out)
{
	size_t at = next_mark(data, len, 0, COLUMN_MARK), fields = MIN(at, FIELD_BYTES);
	size_t count_bytes = MIN(at - fields, MAX_EVENTS * sizeof(struct chunk_count));
	struct chunk_count *counts = xmemdup(data + fields, count_bytes);
	struct chunk_draft draft = { .counts = counts };
	uint8_t *room;

	memcpy((uint8_t *)&draft.header + FIELDS_AT, data, fields);
	draft.header.count_entries = count_bytes / sizeof(*counts);
	while (at < len && draft.column_count < CHUNK_MAX_COLUMNS) {
		size_t start = at + MARK_BYTES;

		at = next_mark(data, len, start, COLUMN_MARK);
		draft.columns[draft.column_count++] = (struct column){ data + start, at - start };
	}
	room = buffer_reserve(out, chunk_bound(&draft));
	out->len += chunk_pack(packer, &draft, room);
	free(counts);
}

void loose_to_chunks(const uint8_t *data, size_t len, struct buffer *out)
{
	struct packer *packer = packer_new(1, 0);

	for (size_t at = 0, end; at < len; at = end) {
		end = next_mark(data, len, at + MARK_BYTES, CHUNK_MARK);
		put_chunk(packer, data + at + MARK_BYTES, end - at - MARK_BYTES, out);
	}
	packer_free(packer);
}
