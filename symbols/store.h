/* Turns addresses into the symbol blocks that a recording stores. */
#pragma once

#include "symbols/symbolizer.h"

/* Offsets without a name are left out. Returns false if @emit asked to stop. */
bool symbols_store(struct symbolizer *s, const struct hit_code *hits, enum detail detail,
		   symbol_block_fn *emit, void *context);

/* For a recording that has only just ended on this machine. All zeros is a new one. */
struct live_namer {
	struct intern_pool pool;
	struct symbolizer *symbolizer;
};

name_code_fn live_namer_name;
void live_namer_free(struct live_namer *namer);
