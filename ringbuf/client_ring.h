/*
 * The ring that a recorded program writes: a pool of blocks in a memfd. A program makes one ring
 * when it starts, and its threads and forked children share it.
 *
 * A writer locks a block for one record at a time, so an idle thread holds nothing, and a writer
 * that dies in mid-record holds up nobody. Each thread returns to the block that it used last.
 *
 *   writer                                 recorder
 *   (D) acquire a FREE block as OPEN
 *   (B) lock the block's head              (B) take an unlocked head, leaving 0
 *   write the record                       copy the words out
 *   (A) release the head, with its length  (C) release the block as FREE
 *
 * A busy thread keeps its lock between records, which saves it an atomic operation on each. The
 * recorder takes such a lock away when the thread pauses. Neither side needs a fence for that,
 * because a store is visible to every CPU long before a millisecond has passed.
 *
 *   (E) set is_writing                     (F) mark the head as revoked
 *   (F) check that the head is unchanged   wait for a millisecond
 *   write, and release the head (A)        (E) if is_writing is clear and the mark is still
 *   (E) clear is_writing                       there, unlock the head
 *
 * A seccomp filter may end the program at any system call, so a writer makes none on its own
 * account. When the ring is full, it asks the recorder, which looks at the process from outside.
 * The recorder then supplies more memory, and grants the calls that map it and that sleep.
 *
 * The recorder trusts no byte of the ring. It keeps its own positions, and parses only its copy.
 */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CLIENT_BLOCK_WORDS 2046
#define CLIENT_SLOTS 768

/* With the header, these numbers of blocks make 256 KiB and 16 MiB. */
#define CLIENT_FIRST_BLOCKS 14
#define CLIENT_MAX_BLOCKS 1022

enum client_block_state {
	CLIENT_BLOCK_ABSENT, /* The recorder has not supplied the block's memory. */
	CLIENT_BLOCK_FREE,
	CLIENT_BLOCK_OPEN,
};

/*
 * A writer is one process. Its word has this tag, which is no type of record, then the pid, then a
 * serial number in the top 28 bits. In a block, the word comes before each run of its records.
 */
#define CLIENT_WRITER_TAG 0xff
#define CLIENT_WRITER_PID(writer) ((uint32_t)(writer) >> 8)
#define CLIENT_SERIAL(word) ((word) & -CLIENT_FOUNDER)
#define CLIENT_FOUNDER (1ULL << 36) /* The process that made the ring has this serial. */

/* A block's head has its length in words, these bits, and its last writer's tid and serial. */
#define CLIENT_HEAD_LEN(head) ((head)&2047)
#define CLIENT_HEAD_LOCKED (1ULL << 11)
#define CLIENT_HEAD_KEPT (1ULL << 12)
#define CLIENT_HEAD_REVOKED (1ULL << 13)
#define CLIENT_HEAD_UNLOCKED(head) ((head) & ~(7ULL << 11))
#define CLIENT_HEAD_TID(tid) ((uint64_t)(tid) << 14)

struct client_block {
	_Atomic uint64_t head, is_writing;
	uint64_t words[CLIENT_BLOCK_WORDS];
};

/* A writer takes a slot when it first finds the ring full. Those that get none share slot 0. */
struct client_slot {
	_Atomic uint64_t writer;
	_Atomic uint64_t dropped, first_drop, last_drop; /* The recorder resets the first two. */
	_Atomic uint32_t asks;	/* The writer found this many blocks all full. */
	_Atomic uint32_t grant; /* It may use this many. With 0, it may make no system call. */
};

/* Writers take the lowest free block, so only as many are touched as the backlog needs. */
struct client_shared {
	/* This is a robust futex of the recorder, so the kernel marks it if the recorder dies. */
	_Atomic uint32_t listener;
	_Atomic uint32_t trims; /* It changes when the recorder takes memory back. */
	_Atomic uint32_t serials, used_slots;
	_Atomic uint64_t populated_bytes; /* Writers mapped these ahead, raising no fault event. */
	_Atomic uint32_t connecting;	  /* So many children are making system calls to join. */

	_Alignas(64) _Atomic uint32_t freed; /* It changes whenever the recorder frees a block. */
	_Atomic uint64_t stuck; /* This is @freed plus one as of a wait that timed out, or 0. */
	_Atomic uint8_t slots_changed;
	_Atomic uint8_t states[CLIENT_MAX_BLOCKS];
	struct client_slot slots[CLIENT_SLOTS];

	_Alignas(4096) struct client_block blocks[];
};

static inline size_t client_ring_bytes(uint32_t blocks)
{
	return sizeof(struct client_shared) + blocks * sizeof(struct client_block);
}

_Static_assert(sizeof(struct client_shared) == 2 * sizeof(struct client_block), "see the sizes");

/* The rest is the writers' side. Nothing in it allocates, or is a cancellation point. */

struct client_ring {
	struct client_shared *shared;
	uint64_t writer;
	struct client_slot *_Atomic slot;
	atomic_bool is_sandboxed; /* The owner sets this to forbid system calls, granted or not. */

	/* A ring grows by being mapped again. Old mappings stay, since threads may be in them. */
	struct client_shared *_Atomic widest;
	_Atomic uint32_t reach; /* This process uses only so many blocks. */
	uint32_t mapped, trims;
	atomic_bool is_growing;
};

/* A lane is one thread's place in a ring. Set @tid, and zero the rest. */
struct client_lane {
	uint32_t tid;
	uint32_t streak; /* The thread found its block as it had left it so many times in a row. */
	struct client_block *block;
	uint64_t head; /* The thread left the block with this head. */
};

/* Makes a ring, and joins it as process @pid. Returns its descriptor or a negative errno. */
int client_ring_create(struct client_ring *ring, uint32_t pid);
void client_ring_destroy(struct client_ring *ring);

/* A forked child calls this, and starts a new lane, before it writes. It makes no system call. */
void client_ring_join(struct client_ring *ring, uint32_t pid);

/* Gives back the memory that a closed ring had grown by. */
void client_ring_abandon(struct client_ring *ring);

uint64_t *client_ring_reserve_slowly(struct client_ring *ring, struct client_lane *lane,
				     size_t words);

/*
 * Returns room for @words, which the caller must commit. A full ring is waited for, for a second at
 * most, and then not again until the recorder has moved. After NULL, call client_ring_drop().
 */
static inline uint64_t *client_ring_reserve(struct client_ring *ring, struct client_lane *lane,
					    size_t words)
{
	struct client_block *block = lane->block;
	uint64_t head = lane->head;

	/* The first check keeps a thread that has lost its block from marking it for another. */
	if ((head & CLIENT_HEAD_KEPT) && CLIENT_HEAD_LEN(head) + words <= CLIENT_BLOCK_WORDS &&
	    atomic_load_explicit(&block->head, memory_order_relaxed) == head) {
		atomic_store_explicit(&block->is_writing, true, memory_order_relaxed); /* E */
		atomic_signal_fence(memory_order_seq_cst);
		if (atomic_load_explicit(&block->head, memory_order_acquire) == head) /* F */
			return block->words + CLIENT_HEAD_LEN(head);
	}
	return client_ring_reserve_slowly(ring, lane, words);
}

/*
 * The recorder's CPU read these lines last, and a store would wait to get each one back. A prefetch
 * cannot fault, so @at may be past the ring's end.
 */
static inline void client_ring_prefetch(const uint64_t *at)
{
#ifdef __x86_64__
	/* The builtin gives only a prefetch for reading, unless built for newer CPUs. */
	__asm__ volatile("prefetchw (%0)" : : "r"(at));
#else
	__builtin_prefetch(at, 1);
#endif
}

/* Publishes @words, which may be fewer than were reserved. */
static inline void client_ring_commit(struct client_lane *lane, size_t words)
{
	struct client_block *block = lane->block;
	uint64_t head = lane->head += words;

	client_ring_prefetch(block->words + CLIENT_HEAD_LEN(head) + 64);
	atomic_store_explicit(&block->head, head, memory_order_release); /* A */
	if (head & CLIENT_HEAD_KEPT)
		atomic_store_explicit(&block->is_writing, false, memory_order_release); /* E */
}

/* Returns whether the recorder has stopped reading, or has died. */
static inline bool client_ring_is_closed(const struct client_ring *ring)
{
	return atomic_load_explicit(&ring->shared->listener, memory_order_relaxed) &
	       FUTEX_OWNER_DIED;
}

/* Counts a record of that @time that found no room. */
void client_ring_drop(struct client_ring *ring, uint64_t time);
