/*
 * Keeps what is slow to read and the same for any recording: binaries with their indexes, and the
 * kernel's symbols. Symbolizers that follow one another share it; only one may use it at a time.
 */
#pragma once

#include "symbols/code.h"
#include "symbols/listing.h"

struct shared_symbols {
	unsigned int users;
	struct map codes; /* those of earlier symbolizers, by their identity's hash */
	struct kallsyms kallsyms;
};

/* Returns @shared with one more user, or a new one if it is NULL. */
struct shared_symbols *shared_symbols_hold(struct shared_symbols *shared);

/* Frees @shared, which may be NULL, if this was its last user. */
void shared_symbols_release(struct shared_symbols *shared);

/* Takes over the codes of a symbolizer that is ending, and frees the map. */
void shared_symbols_keep(struct shared_symbols *shared, struct map *codes);

/* Moves an earlier code's binary to @code, if that is provably the file which @code mapped. */
void shared_symbols_reuse(struct shared_symbols *shared, struct code *code,
			  const struct symbolizer_options *options);
