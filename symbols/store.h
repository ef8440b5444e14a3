/* Turns addresses into the symbol blocks that a recording stores. */
#pragma once

#include "symbols/symbolizer.h"

/* A function of this type takes one block, and returns whether it wants more. */
typedef bool symbol_block_fn(void *context, const struct symbol_block *block);

/* Names the offsets of @hits, leaving out those without a name. False if @emit asked to stop. */
bool symbols_store(struct symbolizer *s, const struct hit_code *hits, enum detail detail,
		   symbol_block_fn *emit, void *context);
