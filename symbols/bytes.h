/* Reads the little-endian numbers and the strings of DWARF and of Go's tables from an input. */
#pragma once

#include <string.h>

#include "format/varint.h"

static inline size_t input_left(const struct input *in)
{
	return in->end - in->at;
}

/* Consumes the next @len bytes, or all that are left, and returns them as an input of their own. */
static inline struct input input_part(struct input *in, uint64_t len)
{
	len = len < input_left(in) ? len : input_left(in);
	return input_of(input_take(in, len), len);
}

/* Returns what follows @offset in @in. */
static inline struct input input_from(struct input in, uint64_t offset)
{
	input_part(&in, offset);
	return in;
}

static inline uint64_t input_number(struct input *in, size_t bytes)
{
	struct input field = input_part(in, bytes);
	uint64_t value = 0;

	if (field.at && bytes <= 8 && input_left(&field) == bytes)
		memcpy(&value, field.at, bytes);
	return value;
}

static inline uint64_t input_number_at(struct input in, uint64_t offset, size_t bytes)
{
	input_part(&in, offset);
	return input_number(&in, bytes);
}

/* Reads DWARF's signed LEB128. Its unsigned one is input_varint(). */
static inline uint64_t input_signed(struct input *in)
{
	size_t before = input_left(in);
	uint64_t value = input_varint(in), bits = 7 * (before - input_left(in));

	return bits && bits < 64 && (value >> (bits - 1)) ? value | UINT64_MAX << bits : value;
}

/* Returns NULL if the string does not end within the input. */
static inline const char *input_string(struct input *in)
{
	const uint8_t *nul = in->at < in->end ? memchr(in->at, 0, input_left(in)) : NULL;

	return nul ? (const char *)input_take(in, nul + 1 - in->at) : NULL;
}
