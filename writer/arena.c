#include "writer/arena.h"

#include <numaif.h>

#include "base/alloc.h"

#define MAX_NODES 1024

void arena_init(struct arena *arena, size_t cap, int node)
{
	unsigned long nodes[MAX_NODES / 64] = { 0 };

	*arena = (struct arena){ .memory = pages_alloc(cap), .cap = cap };
	if (node < 0 || node >= MAX_NODES)
		return;
	nodes[node / 64] = 1UL << (node % 64);
	/* Where this is refused, first touch by the pinned owner gives the same result. */
	mbind(arena->memory, cap, MPOL_PREFERRED, nodes, MAX_NODES + 1, 0);
}

void arena_fini(struct arena *arena)
{
	pages_free(arena->memory, arena->cap);
}

static size_t block_span(size_t len)
{
	return (sizeof(struct block) + len + 63) & ~(size_t)63;
}

struct block *arena_reserve(struct arena *arena, size_t len, size_t keep_free)
{
	size_t need = block_span(len) + keep_free, start, end;

	/* An output that keeps up empties the arena, so the same few pages serve for ever. */
	if (!arena->oldest)
		return need <= arena->cap ? (struct block *)arena->memory : NULL;
	start = (uint8_t *)arena->oldest - arena->memory;
	end = (uint8_t *)arena->newest - arena->memory + block_span(arena->newest->len);
	if (end <= start)
		return end + need <= start ? (struct block *)(arena->memory + end) : NULL;
	if (end + need <= arena->cap)
		return (struct block *)(arena->memory + end);
	return need <= start ? (struct block *)arena->memory : NULL;
}

void arena_commit(struct arena *arena, struct block *block)
{
	block->newer = block->queued = NULL;
	block->written = 0;
	atomic_init(&block->done, false);
	if (arena->oldest)
		arena->newest->newer = block;
	else
		arena->oldest = block;
	arena->newest = block;
}

void arena_collect(struct arena *arena)
{
	while (arena->oldest && atomic_load_explicit(&arena->oldest->done, memory_order_acquire))
		arena->oldest = arena->oldest->newer;
}
