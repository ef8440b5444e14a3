/*
 * The live blocks of all processes, kept from cut to cut so that a cut costs what has changed.
 *
 * Most of a large heap is in its base: a sorted array that forked processes share, and whose packed
 * chunks are written again as they are. Only the changes since are in the replay of live blocks. A
 * call that touches a block of the base first moves that block into the replay. When the changes
 * have become many, they are merged into a new base.
 */
#pragma once

#include "read/passes/carry_taker.h"
#include "read/passes/objects/blocks.h"

/*
 * A reader must take the bases first, then the forks that share them, and then the changes. So the
 * three are dated in that order, within this time before the recording began.
 */
#define HEAPS_SPAN_NS (1ULL << 26)
#define HEAPS_FORKS_NS (HEAPS_SPAN_NS / 2)

/* The caller sets the first three members and the page size of @replay, and zeroes the rest. */
struct heaps {
	uint64_t origin; /* the start of that span of time */
	struct packer *packer;
	struct live_blocks replay;
	struct map processes; /* by pid */
	uint64_t chunks;      /* that have been packed */
};

/* Replays an item, in time order. The caller tells when a whole process has ended. */
void heaps_take(struct heaps *h, const struct item *item);
void heaps_forget(struct heaps *h, uint32_t pid);

/* States each base once, and then how each process differs from its base. */
void heaps_give(struct heaps *h, const struct carry_taker *taker);

/* After that, returns the other process under which the base of @pid was stated; or 0. */
uint32_t heaps_shared_from(const struct heaps *h, uint32_t pid);

void heaps_fini(struct heaps *h);
