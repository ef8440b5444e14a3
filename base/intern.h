/* Keeps one copy of each distinct run of bytes, so that equal ones have equal addresses. */
#pragma once

#include "base/map.h"

/* A zeroed struct is an empty pool. */
struct intern_pool {
	struct map copies;
};

/* Returns a copy of @data that lasts as long as the pool, aligned and followed by a NUL. */
const void *intern(struct intern_pool *pool, const void *data, size_t len);

/* Interns a string. If @text is NULL, so is the result. */
const char *intern_string(struct intern_pool *pool, const char *text);
void intern_free(struct intern_pool *pool);
