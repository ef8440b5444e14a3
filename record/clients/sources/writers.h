/* The processes that send binary records through one source. Each has an account of its own. */
#pragma once

#include "record/clients/accounts.h"
#include "record/target/thread_ids.h"

struct writer {
	uint64_t key;
	struct thread_ids ids;
	struct account *account;
	bool has_ended;
};

/* Set @accounts, and zero the rest. */
struct writers {
	struct accounts *accounts;
	struct map by_key;
	uint64_t next_sweep;
};

/* Returns the writer with @key, which is added if it is new. */
struct writer *writers_get(struct writers *all, uint64_t key, enum client_source source,
			   struct thread_ids ids);

/* Passes on the record at the start of @words. Returns its length, or 0 if it is no record. */
size_t writer_take(struct writers *all, struct writer *w, const uint64_t *words, size_t len);

/* Now and then, this marks the writers that have ended. It returns whether it found any. */
bool writers_sweep(struct writers *all);

/* Closes the accounts of the writers that are marked, and forgets those writers. */
void writers_remove_ended(struct writers *all);
void writers_free(struct writers *all);
