#include "base/intern.h"

#include <xxhash.h>

#include "base/alloc.h"

struct copy {
	struct copy *same_hash;
	size_t len;
	uint8_t bytes[];
};

const void *intern(struct intern_pool *pool, const void *data, size_t len)
{
	uint64_t hash = XXH3_64bits(data, len);
	struct copy *first = map_get_ptr(&pool->copies, hash), *copy;

	for (copy = first; copy; copy = copy->same_hash) {
		if (copy->len == len && !memcmp(copy->bytes, data, len))
			return copy->bytes;
	}
	copy = xcalloc(1, sizeof(*copy) + len + 1);
	copy->same_hash = first;
	copy->len = len;
	map_put_ptr(&pool->copies, hash, copy);
	return memcpy(copy->bytes, data, len);
}

const char *intern_string(struct intern_pool *pool, const char *text)
{
	return text ? intern(pool, text, strlen(text)) : NULL;
}

void intern_free(struct intern_pool *pool)
{
	map_for_each (slot, &pool->copies) {
		for (struct copy *copy = slot->ptr, *next; copy; copy = next) {
			next = copy->same_hash;
			free(copy);
		}
	}
	map_free(&pool->copies);
}
