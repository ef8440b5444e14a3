/* An arena is the memory in which one thread's chunks wait for the output, as a queue of blocks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct output;

struct block {
	struct block *newer;  /* the next in the arena; only the arena's thread uses it */
	struct block *queued; /* the next in the queue of whatever writes the block */
	struct output *output;
	int64_t offset; /* in the file, or -1 for a stream */
	uint32_t len, written;
	atomic_bool done; /* set with release once it is written; then the arena may reuse it */
	_Alignas(8) uint8_t data[];
};

struct arena {
	uint8_t *memory;
	size_t cap;
	struct block *oldest, *newest;
};

/* @node is the preferred NUMA node, or -1. Pages cost nothing until they are used. */
void arena_init(struct arena *arena, size_t cap, int node);
void arena_fini(struct arena *arena);

/*
 * Returns a block with room for @len bytes, or NULL if that would leave less than @keep_free bytes
 * in one piece. The arena is unchanged until the block is committed with its len set.
 */
struct block *arena_reserve(struct arena *arena, size_t len, size_t keep_free);
void arena_commit(struct arena *arena, struct block *block);

/* Takes back the blocks that are done, oldest first. */
void arena_collect(struct arena *arena);
