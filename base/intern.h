/* Keeps one copy of each distinct run of bytes, so that equal ones have equal addresses. */
#pragma once

#include "base/map.h"

/* All zeros is an empty pool. */
struct intern_pool {
	struct map copies;
};

/* The pool's copy, aligned for any type and followed by a NUL. It lasts as long as the pool. */
const void *intern(struct intern_pool *pool, const void *data, size_t len);

/* NULL stays NULL. */
const char *intern_string(struct intern_pool *pool, const char *text);
void intern_free(struct intern_pool *pool);
