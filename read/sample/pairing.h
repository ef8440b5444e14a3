/*
 * Pairs each page fault with its completion, which is the next completion on the same thread.
 * Every view gets its latencies from here, so that all of them agree.
 */
#pragma once

#include "read/sample/item.h"

/* Set @r and zero the rest. */
struct pairing {
	const struct recording *r;
	struct map open; /* by tid: the fault that the thread is in */
};

/*
 * Folds @end into @fault, which must be the last fault of its thread before it. Returns false, and
 * changes nothing, if the two may belong to different faults.
 */
bool fault_complete(struct item *fault, const struct item *end, const struct recording *r);

/*
 * Takes the next item; each thread's items must come in time order. Returns the fault that the item
 * ends, or NULL. That fault has completion.known if the item was its completion. The caller keeps
 * an item that awaits a completion in place until a call here has returned it.
 */
struct item *pairing_take(struct pairing *p, struct item *item);

/* Passes each fault that is still open to @give_up, and frees the pairing. */
void pairing_finish(struct pairing *p, void (*give_up)(void *context, struct item *fault),
		    void *context);
