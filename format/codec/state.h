/*
 * What the encoder and the decoder both remember within a chunk, and the constants that they
 * share. docs/file-format.md gives the rules; any change here changes the format.
 */
#pragma once

#include "base/alloc.h"
#include "events/sample.h"

/* Each column holds one kind of value, which lets lz4 find long matches. */
enum column_id {
	COLUMN_TAGS,
	COLUMN_TIMES,
	COLUMN_MASKS,
	COLUMN_TOKENS,
	COLUMN_INDEXES,
	COLUMN_DIGITS,
	COLUMN_BYTES,
	COLUMN_COUNT,
};

enum record_tag {
	TAG_EVENT = 1,
	TAG_VERBATIM = 2,
	TAG_IP = 4,
	TAG_TASK = 8,
	TAG_ADDR = 16,
	TAG_OTHERS = 32,
	TAG_STRIDE = 64, /* the address moved as it last did */
};

/* Each 64-bit word becomes one token. Each constant here is the first token of its range. */
enum token {
	TOKEN_SMALL = 0,    /* the word itself */
	TOKEN_KNOWN = 32,   /* in the dictionary */
	TOKEN_LITERAL = 48, /* 1 to 8 digits */
	TOKEN_NEAR = 64,    /* 1 to 3 digits away from the last word of its region */
};

#define DICTIONARY_BITS 12
#define REGION_BITS 6
#define NEAR_MAX_DIGITS 3

#define GROUP_WORDS 64
#define EVENT_SLOTS 16
#define MAX_HEAD_WORDS 10
#define MAX_RECORD_WORDS 8191

#define SHADOW_WORDS 65536 /* for all threads together */
#define MIN_WINDOW_WORDS 2048

/* One word of a call chain. The nodes take the place of the shadows, and node 0 is the root. */
struct __attribute__((may_alias)) stack_node {
	uint64_t word;
	uint32_t parent, depth;
};

#define STACK_NODES (SHADOW_WORDS / 2)

/* The parts of a sample's body around its call chain and its stack dump. */
enum span {
	SPAN_BEFORE_CHAIN,
	SPAN_BEFORE_STACK,
	SPAN_LAST,
	SPAN_COUNT,
};

struct event_history {
	uint64_t head[MAX_HEAD_WORDS]; /* word 0 holds the header's misc field */
	uint64_t intervals[2];
	uint64_t spans[SPAN_COUNT][GROUP_WORDS];
};

struct history {
	uint32_t event;
	uint32_t chain_len;
	uint32_t nodes, leaf; /* of a stack tree: the newest, and that of the last chain */
	uint64_t time, ip, task, addr, stride;
	uint64_t shadows_used; /* one bit each */
	uint64_t regions[1 << REGION_BITS];
	uint64_t dictionary[1 << DICTIONARY_BITS];
};

struct codec_state {
	const struct sample_layout *layouts;
	uint32_t event_count;
	uint32_t window_words; /* of one thread's shadow; a power of two */
	uint64_t *shadows;     /* SHADOW_WORDS of them, which the owner provides */
	struct history last;
	struct event_history events[EVENT_SLOTS];
	uint64_t chain[MAX_RECORD_WORDS]; /* ends where the array ends */
};

static inline void codec_state_init(struct codec_state *s, const struct sample_layout *layouts,
				    size_t event_count)
{
	s->layouts = layouts;
	s->event_count = event_count;
	s->window_words = MIN_WINDOW_WORDS;
	for (size_t i = 0; i < event_count; i++) {
		while (s->window_words < MIN(layouts[i].stack_bytes, 65536) / 4)
			s->window_words *= 2;
	}
}

static inline void codec_state_reset(struct codec_state *s)
{
	memset(&s->last, 0, sizeof(s->last));
	memset(s->events, 0, MIN(s->event_count, EVENT_SLOTS) * sizeof(*s->events));
}

static inline uint32_t shadow_count(const struct codec_state *s)
{
	return SHADOW_WORDS / s->window_words;
}

/* A shadow holds one thread's earlier stack dumps. It is cleared, and so paged in, on first use. */
static inline uint64_t *shadow_window(struct codec_state *s, uint32_t slot)
{
	uint64_t *window = s->shadows + (size_t)slot * s->window_words;

	if (!(s->last.shadows_used >> slot % 64 & 1)) {
		memset(window, 0, s->window_words * sizeof(*window));
		s->last.shadows_used |= 1ULL << slot % 64;
	}
	return window;
}

static inline unsigned int word_hash(uint64_t word, unsigned int bits)
{
	return (word * 0x9e3779b97f4a7c15ULL) >> (64 - bits);
}

static inline unsigned int region_of(uint64_t word)
{
	return word_hash(word >> 24, REGION_BITS);
}

/*
 * A frame that comes back at another depth holds the same pointers into itself, shifted. So a
 * word that points into its own megabyte is coded by its distance from where it is stored.
 */
static inline uint64_t shift_if_local(uint64_t word, uint64_t address, uint64_t by)
{
	return (word ^ address) >> 20 ? word : (word & ~0xfffffULL) | ((word + by) & 0xfffff);
}

/* Predicts the lesser of the last two intervals, so that one long pause spoils no later guess. */
static inline uint64_t expected_interval(const struct event_history *e)
{
	return MIN(e->intervals[0], e->intervals[1]);
}

static inline void note_interval(struct event_history *e, uint64_t interval)
{
	e->intervals[1] = e->intervals[0];
	e->intervals[0] = interval;
}
