/*
 * The ring that a recorded program writes: a pool of blocks in a sealed memfd.
 *
 * Each thread appends to a block of its own and publishes the new length, so writers never wait
 * for each other, and one that dies in mid-record holds nobody up: that record was never published.
 *
 *   writer                              recorder
 *   (D) acquire a FREE block as OPEN
 *   write record                        (B) acquire the state, then the length
 *   (A) release the length              copy the new words out
 *   (A) release the state as FULL       (C) release a FULL block as FREE
 *
 * The recorder trusts no byte of it. It keeps its own positions, and parses only its copy.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CLIENT_BLOCK_WORDS 2047
#define CLIENT_MAX_BLOCKS 4096
#define CLIENT_AHEAD_WORDS 64

enum client_block_state {
	CLIENT_BLOCK_FREE,
	CLIENT_BLOCK_OPEN,
	CLIENT_BLOCK_FULL,
};

struct client_block {
	_Atomic uint64_t len; /* in words */
	uint64_t words[CLIENT_BLOCK_WORDS];
};

/* The lowest free block is always taken, so only as many are resident as the backlog needs. */
struct client_shared {
	_Atomic uint32_t used_blocks;
	_Atomic uint64_t dropped, first_drop, last_drop; /* the recorder resets first_drop */

	_Alignas(64) _Atomic uint32_t closed; /* by the recorder: nobody reads any more */
	_Alignas(64) _Atomic uint32_t freed;  /* changes whenever it frees blocks */
	_Alignas(64) _Atomic uint8_t states[CLIENT_MAX_BLOCKS];

	_Alignas(4096) struct client_block blocks[];
};

/* The writers' side. Nothing in it allocates, locks, or is a cancellation point. */

struct client_ring {
	struct client_shared *shared;
	uint32_t blocks;
	_Atomic uint64_t stuck; /* shared->freed plus one, as of a wait that timed out; or 0 */
};

/* One thread's place in a ring. All zeros is a new one. */
struct client_lane {
	struct client_block *block;
	uint32_t len;
};

/* Makes a ring of at most @blocks. Returns its descriptor or a negative errno. */
int client_ring_create(struct client_ring *ring, uint32_t blocks);
void client_ring_destroy(struct client_ring *ring);

uint64_t *client_ring_reserve_slowly(struct client_ring *ring, struct client_lane *lane);

/*
 * Room for @words. A full ring is waited for briefly, and not again until the recorder has moved.
 * After NULL the caller counts the record with client_ring_drop().
 */
static inline uint64_t *client_ring_reserve(struct client_ring *ring, struct client_lane *lane,
					    size_t words)
{
	if (lane->block && lane->len + words <= CLIENT_BLOCK_WORDS)
		return lane->block->words + lane->len;
	return client_ring_reserve_slowly(ring, lane);
}

/*
 * The recorder's CPU read these lines last, and a store would wait to get each one back. A prefetch
 * cannot fault, so @at may be past the ring's end.
 */
static inline void client_ring_own(const void *at)
{
#ifdef __x86_64__
	/* The builtin gives only a prefetch for reading, unless built for newer CPUs. */
	__asm__ volatile("prefetchw (%0)" : : "r"(at));
#else
	__builtin_prefetch(at, 1);
#endif
}

/* @words may be fewer than were reserved. */
static inline void client_ring_commit(struct client_lane *lane, size_t words)
{
	lane->len += words;
	client_ring_own(lane->block->words + lane->len + CLIENT_AHEAD_WORDS);
	atomic_store_explicit(&lane->block->len, lane->len, memory_order_release); /* A */
}

static inline bool client_ring_is_closed(const struct client_ring *ring)
{
	return atomic_load_explicit(&ring->shared->closed, memory_order_relaxed);
}

void client_ring_drop(struct client_ring *ring, uint64_t time);

/* Gives up the lane's block, as a thread must before it ends. */
void client_ring_leave(struct client_ring *ring, struct client_lane *lane);

/* The recorder's side. One thread uses a reader at a time. */

struct client_ring_reader {
	struct client_shared *shared;
	uint32_t blocks, next;
	uint64_t dropped;
	uint16_t taken[CLIENT_MAX_BLOCKS]; /* words of each block */
};

/* Fills a zeroed @reader. Refuses a descriptor whose memory could vanish. 0 or a negative errno. */
int client_ring_reader_open(struct client_ring_reader *reader, int fd);

/* Tells the writers to stop. What they have published can still be read. */
void client_ring_reader_shut(struct client_ring_reader *reader);
void client_ring_reader_close(struct client_ring_reader *reader);

/* What the writers have had to fault in. */
size_t client_ring_reader_used_bytes(const struct client_ring_reader *reader);

/* How many calls of client_ring_reader_read() visit every block that has been used. */
uint32_t client_ring_reader_round(const struct client_ring_reader *reader);

/*
 * Copies what is new in the next block to @out, which holds CLIENT_BLOCK_WORDS. Returns how many
 * words, or -EBADMSG if the block's length was impossible.
 */
int client_ring_reader_read(struct client_ring_reader *reader, uint64_t *out);

/* The records dropped since the last call. If any, the times are as the writers gave them. */
uint64_t client_ring_reader_drops(struct client_ring_reader *reader, uint64_t *first,
				  uint64_t *last);
