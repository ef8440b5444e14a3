/*
 * Remembers a value for each recent call chain, so that a chain that comes again is not resolved
 * frame by frame. `umrec bench --suite=report` measures the gain, in `report --children`.
 */
#pragma once

#include "read/sample/resolver.h"

struct cached_chain {
	uint64_t id;
	uint64_t from, until; /* while the chain's addresses stay in the same mappings */
	uint64_t value;
};

/* A cache of all zeros is empty. Free its slots with free(). */
struct chain_cache {
	struct cached_chain *slots;
};

/*
 * Returns the slot for the chain of a sample that @r has entered. Its value is 0 unless it is
 * known.
 * @purpose tells apart values of different kinds. Returns NULL if the sample has no chain, or if
 * the chain is not all of its stack.
 */
struct cached_chain *chain_cache_find(struct chain_cache *c, const struct resolver *r,
				      const struct item *sample, unsigned int purpose);

/* Fills in such a slot, once r->stack holds the sample's frames and @own its own location. */
void chain_cache_keep(struct cached_chain *slot, const struct resolver *r,
		      const struct location *own, uint64_t value);
