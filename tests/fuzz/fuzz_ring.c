/* The client ring. The input is what a client does to its shared memory between the drains. */
#include <unistd.h>

#include "format/varint.h"
#include "ringbuf/client_ring_reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/round_trip.h"

#define BLOCKS 3
#define MAX_DRAINS 16

enum step {
	STEP_APPEND,
	STEP_APPEND_RECORD,
	STEP_SET_LENGTH,
	STEP_SET_STATE,
	STEP_RESIZE,
	STEP_UNLOCK,
	STEP_DRAIN,
	STEPS,
};

/* From a copy of the exact size, so that a sanitizer sees any read beyond it. */
static void take_words(const uint64_t *words, size_t len, struct round_trip *trip)
{
	uint64_t *copy = xmemdup(words, len * sizeof(*words));
	struct client_record r = { .pid = 1 };

	for (size_t at = 0, taken; (taken = client_wire_parse(copy + at, len - at, &r));
	     at += taken) {
		require(taken <= len - at);
		round_trip_add(trip, &r);
	}
	free(copy);
}

static void drain(struct client_ring_reader *reader, struct round_trip *trip)
{
	uint64_t words[CLIENT_BLOCK_WORDS];
	uint32_t left = reader->blocks;
	size_t seen;

	for (int len; (len = client_ring_reader_read(reader, &left, words, &seen));) {
		require(len <= CLIENT_BLOCK_WORDS && (len < 0 || seen < (size_t)len));
		if (len > 0)
			take_words(words + seen, len - seen, trip);
	}
	client_ring_reader_revoke(reader);
}

static void append(struct client_block *block, uint64_t word)
{
	block->words[block->head++ % CLIENT_BLOCK_WORDS] = word;
}

static void append_varints(struct client_block *block, size_t count, struct input *in)
{
	for (; count; count--)
		append(block, input_varint(in));
}

/* The length agrees with the header, so that what follows is parsed too. */
static void append_record(struct client_block *block, struct input *in)
{
	uint64_t first = 0;
	size_t rest = 1;

	for (int i = 0; i < 8; i++) {
		uint64_t byte = input_byte(in);

		first |= byte << 8 * i;
		rest += i >= 1 && i <= 3 ? byte : 0;
	}
	append(block, first);
	append_varints(block, rest, in);
}

static void act(struct client_ring_reader *reader, enum step step, size_t block, struct input *in)
{
	struct client_shared *s = reader->shared;

	switch (step) {
	case STEP_APPEND:
		append_varints(&s->blocks[block], input_byte(in), in);
		break;
	case STEP_APPEND_RECORD:
		s->states[block] = CLIENT_BLOCK_OPEN;
		append_record(&s->blocks[block], in);
		break;
	case STEP_SET_LENGTH:
		s->blocks[block].head = input_varint(in);
		break;
	case STEP_SET_STATE:
		s->states[block] = input_byte(in);
		break;
	case STEP_RESIZE:
		if (input_byte(in) % 2)
			client_ring_reader_trim(reader);
		else
			require(client_ring_reader_grow(reader, CLIENT_FIRST_BLOCKS + 2));
		break;
	default:
		if (client_ring_reader_locker(reader, block))
			client_ring_reader_unlock(reader, block);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct input in = input_of(len ? data : (const uint8_t *)"", len);
	struct round_trip trip = { 0 };
	struct client_ring_reader reader = { 0 };
	struct client_ring ring;
	int fd = client_ring_create(&ring, 1);

	require(fd >= 0 && !client_ring_reader_open(&reader, fd));
	for (int drains = 0; in.at < in.end && drains < MAX_DRAINS;) {
		uint8_t byte = input_byte(&in);

		drains += byte % STEPS == STEP_DRAIN;
		if (byte % STEPS == STEP_DRAIN)
			drain(&reader, &trip);
		else
			act(&reader, byte % STEPS, byte / STEPS % BLOCKS, &in);
	}
	drain(&reader, &trip);
	round_trip_finish(&trip);
	client_ring_reader_close(&reader);
	client_ring_destroy(&ring);
	close(fd);
	return 0;
}
