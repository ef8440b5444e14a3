/* The allocations that are live in each process, with just enough to state them again. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "read/passes/carry_taker.h"
#include "read/sample/item.h"

/* All zeros is an empty one. */
struct live_blocks {
	struct map processes;
	struct intern_pool calls;
	struct map stacks; /* by tid, to an address in its stack */
};

/* For side-band and clients' records, in time order. */
void live_blocks_take(struct live_blocks *b, const struct item *item);

void live_blocks_give(const struct live_blocks *b, uint32_t pid, uint64_t time,
		      const struct carry_taker *taker);

/* Records about the process are missing. */
void live_blocks_doubt(struct live_blocks *b, uint32_t pid);
void live_blocks_forget(struct live_blocks *b, uint32_t pid);
void live_blocks_free(struct live_blocks *b);
