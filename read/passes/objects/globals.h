/* Finds the global variable at a data address. .bss is anonymous, so the mapping cannot tell. */
#pragma once

#include "read/sample/resolver.h"

/* Where each program has had code loaded, kept from one lookup to the next. Zero it at first. */
struct image_cache {
	struct map by_space;
	uint64_t model_epoch;
};

struct global {
	const char *name; /* NULL if only the segment is known */
	const char *dso;
	uint64_t address, size;
};

/* Looks up @address for the sample that @r has entered. @data is its mapping, or NULL. */
bool global_find(struct resolver *r, struct image_cache *cache, uint64_t address,
		 const struct mapping *data, struct global *found);

/* Frees what is cached about @space, which may be NULL. */
void image_cache_drop(struct image_cache *cache, const struct space *space);
void image_cache_free(struct image_cache *cache);
