/*
 * Ranges of memory with their lifetimes. A sample is read some time after it was taken, when its
 * address may have a new owner, so ended ranges stay until they are removed. Nothing here locks or
 * allocates.
 */
#pragma once

#include <stdint.h>

#define STILL_LIVE UINT64_MAX

/* Set the first four members, and leave the rest to the history. Both spans are half open. */
struct lifetime {
	uint64_t start, end;
	uint64_t born, died;

	struct lifetime *child[2];
	uint64_t last_end, first_born, last_died; /* over itself and all below it */
};

/* NULL is an empty history. No two lifetimes may have the same start and birth. */
void history_add(struct lifetime **history, struct lifetime *t);
void history_remove(struct lifetime **history, struct lifetime *t);
void history_end(struct lifetime *history, struct lifetime *t, uint64_t died);

/* Returns a range that held any of the addresses from @first to @last at @time, or NULL. */
struct lifetime *history_find(struct lifetime *history, uint64_t first, uint64_t last,
			      uint64_t time);
