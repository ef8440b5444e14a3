/* Appends protobuf fields to a buffer. */
#pragma once

#include "base/buffer.h"
#include "format/varint.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
};

/* Writes a tag, and returns room for a number after it. */
static inline uint8_t *proto_tag(struct buffer *b, unsigned int field, enum wire_type type)
{
	const size_t most = (size_t)2 * VARINT_MAX_BYTES;

	return varint_put(b->cap - b->len >= most ? b->data + b->len : buffer_reserve(b, most),
			  field << 3 | type);
}

/* Writes a varint. It serves signed fields too, because Perfetto uses no zigzag. */
static inline void proto_number(struct buffer *b, unsigned int field, uint64_t value)
{
	uint8_t *end = varint_put(proto_tag(b, field, WIRE_VARINT), value);

	b->len = end - b->data;
}

void proto_fixed64(struct buffer *b, unsigned int field, uint64_t value);
void proto_bytes(struct buffer *b, unsigned int field, const void *data, size_t len);

/* A string must be UTF-8, so it is escaped as for a terminal. NULL writes nothing. */
void proto_text(struct buffer *b, unsigned int field, const char *text);

/* Opens a nested message. Hand the result to proto_end(), innermost first. */
static inline size_t proto_begin(struct buffer *b, unsigned int field)
{
	uint8_t *length = proto_tag(b, field, WIRE_BYTES);

	return b->len = length + 1 - b->data;
}

void proto_end_long(struct buffer *b, size_t start);

static inline void proto_end(struct buffer *b, size_t start)
{
	if (b->len - start < 0x80)
		b->data[start - 1] = b->len - start;
	else
		proto_end_long(b, start);
}
