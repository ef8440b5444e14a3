/* The memory in which one thread's chunks wait for the output: a queue of blocks of any size. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct output;

struct block {
	struct block *newer;  /* in the arena; the owner's */
	struct block *queued; /* in whatever writes it */
	struct output *output;
	int64_t offset; /* in the file, or -1 for a stream */
	uint32_t len, written;
	atomic_bool
		done; /* stored with release by whoever wrote it; then it is the owner's again */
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
 * A block with room for @len bytes, or NULL if that would leave less than @keep_free bytes in one
 * piece. The arena is unchanged until the block is committed with its len set.
 */
struct block *arena_reserve(struct arena *arena, size_t len, size_t keep_free);
void arena_commit(struct arena *arena, struct block *block);

/* Takes back the blocks that are done, oldest first. */
void arena_collect(struct arena *arena);

/* The node that the memory is really on, or -1. */
int arena_node(const struct arena *arena);
