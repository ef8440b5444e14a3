/* Base-128 integers, and a reader of untrusted bytes that checks every length. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10

static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

/* Maps differences near zero, of either sign, to small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* A read past the end gives zeros and sets @broken for good, so one check at the end is enough. */
struct input {
	const uint8_t *at, *end;
	bool broken;
};

static inline struct input input_of(const void *data, size_t len)
{
	return (struct input){ .at = data, .end = (const uint8_t *)data + len };
}

/* Consumes @len bytes and returns their address, or NULL if fewer are left. */
static inline const uint8_t *input_take(struct input *s, uint64_t len)
{
	if (len > (uint64_t)(s->end - s->at)) {
		s->broken = true;
		return NULL;
	}
	s->at += len;
	return s->at - len;
}

static inline uint8_t input_byte(struct input *s)
{
	if (s->at < s->end)
		return *s->at++;
	s->broken = true;
	return 0;
}

static inline uint64_t input_varint(struct input *s)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = input_byte(s);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	s->broken = true;
	return 0;
}
