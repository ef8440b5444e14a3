/*
 * Works out why each fault happened. This pass must see a recording's items in time order, from
 * its start, and whatever the filters say.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/passes/causes/history.h"
#include "read/sample/item.h"

/*
 * What the pass hands from one part of a recording to the next, for a caller that reads them one
 * at a time and to their ends. It starts zeroed, and analysis.past points to it.
 */
struct causes_past {
	struct history history;
	uint32_t part;	       /* the last that was read */
	uint64_t unseen_until; /* a process that is older may have had any page; or 0 */
};

static inline void causes_past_free(struct causes_past *past)
{
	history_free(&past->history);
}

struct causes;

/* Returns NULL if the recording has no faults. */
struct causes *causes_new(const struct analysis *a);

/* Warns if a limit made some causes unknown. */
void causes_free(struct causes *c);

/* Takes any item, and sets item->why if it is a fault. */
void causes_take(struct causes *c, struct item *item);

/* Lets go of the programs that ended before @time. Call it before model_forget(). */
void causes_forget(struct causes *c, uint64_t time);
