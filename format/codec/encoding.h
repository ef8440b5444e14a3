/* What encoder.c and repeats.c share: the encoder's state, and the coding of a sample's head. */
#pragma once

#include "format/chunk.h"
#include "format/codec/diff.h"
#include "format/codec/state.h"
#include "format/varint.h"

/*
 * Where the next byte of each column goes. Stores through these pointers could alias anything, so
 * the hot loops work on a local copy, which the compiler can keep in registers.
 */
struct cursors {
	uint8_t *tags, *times, *masks, *tokens, *indexes, *digits, *bytes;
};

struct encoder {
	struct cursors cursors;
	uintptr_t full_at; /* the sum of the cursors in a full chunk */
	uint8_t *columns;
	size_t column_cap, chunk_bytes;
	diff_fn *diff;
	struct chunk_header header;
	uint32_t slot, next_victim;
	uint32_t slot_owners[SHADOW_WORDS / MIN_WINDOW_WORDS]; /* thread ids */
	uint32_t samples[MAX_EVENTS];
	struct chunk_count counts[MAX_EVENTS];
	uint16_t *children; /* of a stack tree: a hash table of nodes, by parent and word */
	struct codec_state state;
	uint64_t shadows[SHADOW_WORDS];
};

static inline uintptr_t cursors_sum(const struct cursors *p)
{
	return (uintptr_t)p->tags + (uintptr_t)p->times + (uintptr_t)p->masks +
	       (uintptr_t)p->tokens + (uintptr_t)p->indexes + (uintptr_t)p->digits +
	       (uintptr_t)p->bytes;
}

static inline bool is_full(const struct encoder *enc, const struct cursors *p)
{
	return (intptr_t)(cursors_sum(p) - enc->full_at) >= 0;
}

static inline unsigned int digit_count(uint64_t value)
{
	return 8 - __builtin_clzll(value | 1) / 8;
}

__attribute__((always_inline)) static inline void put_word(struct cursors *p, struct history *last,
							   uint64_t word)
{
	unsigned int index = word_hash(word, DICTIONARY_BITS), region, digits;
	uint64_t value;

	if (word < TOKEN_KNOWN) {
		*p->tokens++ = word;
		return;
	}
	if (last->dictionary[index] == word) {
		*p->tokens++ = TOKEN_KNOWN + (index >> 8);
		*p->indexes++ = index;
		return;
	}
	region = region_of(word);
	value = zigzag(word - last->regions[region]);
	digits = digit_count(value);
	if (digits <= NEAR_MAX_DIGITS) {
		*p->tokens++ = TOKEN_NEAR + region * NEAR_MAX_DIGITS + digits - 1;
	} else {
		value = word;
		digits = digit_count(word);
		*p->tokens++ = TOKEN_LITERAL + digits - 1;
	}
	memcpy(p->digits, &value, sizeof(value));
	p->digits += digits;
	last->dictionary[index] = last->regions[region] = word;
}

/* Programs mostly fault their way through memory in even steps. */
__attribute__((always_inline)) static inline unsigned int
put_address(struct cursors *p, struct history *last, uint64_t address)
{
	uint64_t step = address - last->addr;

	if (!step)
		return 0;
	last->addr = address;
	if (step == last->stride)
		return TAG_STRIDE;
	last->stride = step;
	put_word(p, last, address);
	return TAG_ADDR;
}

/* Whether a time takes one byte or two is a coin toss, which a branch would pay for. */
static inline uint8_t *put_time(uint8_t *at, uint64_t value)
{
	uint16_t two = value >= 0x80, bytes = (value & 0x7f) | two << 7 | (value >> 7) << 8;

	if (value >= 0x4000)
		return varint_put(at, value);
	memcpy(at, &bytes, sizeof(bytes));
	return at + 1 + two;
}

static inline uint8_t *put_interval(uint8_t *at, struct event_history *e, uint64_t interval)
{
	uint64_t surprise = zigzag(interval - expected_interval(e));

	note_interval(e, interval);
	return put_time(at, surprise);
}

static inline void note_record(struct chunk_header *header, uint16_t size, uint64_t time)
{
	if (time < header->max_time)
		header->disorder_ns = MAX(header->disorder_ns, header->max_time - time);
	else
		header->max_time = time;
	header->min_time = MIN(header->min_time, time);
	header->records++;
	header->raw_bytes += size;
}
