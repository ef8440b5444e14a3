/* One address space through time: which mapping held an address at a given moment. */
#pragma once

#include "base/alloc.h"
#include "events/sideband.h"

/* What is mapped. Interned: one for each path, identity and build id. */
struct mapped_file {
	const char *path; /* or the kernel's name for it: [heap], //anon */
	uint64_t inode;
	struct build_id build_id;
	enum mapping_kind kind;
};

struct mapping {
	uint64_t start, end, offset;
	uint64_t from; /* it holds until a later one covers it: the kernel reports no unmapping */
	const struct mapped_file *file;
	uint32_t prot, flags;
};

struct space {
	const struct space *parent; /* forked from; NULL after an exec */
	uint64_t forked_at;
	ARRAY(struct mapping) mappings;

	/* A segment tree over the mappings' edges. Each node lists its mappings by time. */
	uint64_t *edges;
	size_t leaves, indexed;
	uint64_t generation; /* of the index */
	uint32_t *node_starts, *node_items;
};

/* Call after adding mappings, to this space or to any that it was forked from. */
void space_index(struct space *s);
void space_fini(struct space *s);

/* The last answer, with the addresses and times for which it holds. Zero it before first use. */
struct space_cache {
	const struct space *space;
	uint64_t generation, low, high, from, until;
	const struct mapping *mapping;
};

const struct mapping *space_search(const struct space *s, uint64_t address, uint64_t time,
				   struct space_cache *cache);

/* NULL if nothing is known to be there, or if @s is NULL. */
static inline const struct mapping *space_find(const struct space *s, uint64_t address,
					       uint64_t time, struct space_cache *cache)
{
	if (s && cache->space == s && cache->generation == s->generation && address >= cache->low &&
	    address < cache->high && time >= cache->from && time < cache->until)
		return cache->mapping;
	return space_search(s, address, time, cache);
}
