/* One address space through time: which mapping held an address at a given moment. */
#pragma once

#include "base/alloc.h"
#include "events/sideband.h"

/* What a mapping shows. Mappings with the same path, inode and build id share one of these. */
struct mapped_file {
	const char *path; /* or the kernel's name for it: [heap], //anon */
	uint64_t inode;
	struct build_id build_id;
	enum mapping_kind kind;
};

struct mapping {
	uint64_t start, end, offset;
	uint64_t from; /* a mapping lasts until another covers it: unmapping is not reported */
	const struct mapped_file *file;
	uint32_t prot, flags;
};

/* A segment tree over the edges of some consecutive mappings. Each node lists its own by time. */
struct space_run {
	size_t first, end; /* indexes of the mappings */
	uint64_t *edges;
	size_t leaves;
	uint32_t *node_starts, *node_items;
};

struct space {
	const struct space *parent; /* the space that this was forked from; NULL after an exec */
	uint64_t forked_at;
	ARRAY(struct mapping) mappings;

	/*
	 * Each run indexes the mappings after those of the run before. A space that is indexed once
	 * has one run. One that grows has a logarithmic number, so that growth costs what it adds.
	 */
	ARRAY(struct space_run) runs;
	uint64_t generation; /* changes whenever the index does */
	ARRAY(struct mapping *)
	outgrown; /* earlier copies of the mappings, which callers may hold */
};

/* Adds a mapping. What searches have returned before stays valid until space_fini(). */
void space_add(struct space *s, const struct mapping *mapping);

/* Returns how many mappings can be found. The rest have been added since space_index(). */
static inline size_t space_indexed(const struct space *s)
{
	return s->runs.len ? s->runs.items[s->runs.len - 1].end : 0;
}

/* Makes the mappings that have been added to @s findable. */
void space_index(struct space *s);
void space_fini(struct space *s);

/*
 * Drops mappings of data that another of the same range replaced before @before, unless one of the
 * sorted @forks fell in between. Answers for those times and for later ones stay the same, and so
 * does whether anything was mapped at any time. What searches have returned becomes invalid.
 */
void space_compact(struct space *s, uint64_t before, const uint64_t *forks, size_t fork_count);

/* Keeps the last answer, with the addresses and times for which it holds. Zero it at first. */
struct space_cache {
	const struct space *space;
	uint64_t generation, low, high, from, until;
	const struct mapping *mapping;
};

const struct mapping *space_search(const struct space *s, uint64_t address, uint64_t time,
				   struct space_cache *cache);

/* Returns NULL if nothing is known to be mapped at @address at @time, or if @s is NULL. */
static inline const struct mapping *space_find(const struct space *s, uint64_t address,
					       uint64_t time, struct space_cache *cache)
{
	if (s && cache->space == s && cache->generation == s->generation && address >= cache->low &&
	    address < cache->high && time >= cache->from && time < cache->until)
		return cache->mapping;
	return space_search(s, address, time, cache);
}
