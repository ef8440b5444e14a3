/*
 * perf finds a file's unwinding tables through the mappings of its read-only data. A recording
 * without data addresses has only the mappings of code, so the others are derived from the file.
 */
#pragma once

#include "base/intern.h"
#include "events/sideband.h"

/* A zeroed struct is empty. */
struct segments {
	struct intern_pool paths;
	struct map files;  /* by interned path */
	size_t unreadable; /* files whose mappings could not be derived */
	const char *first_unreadable;
};

/* Passes @take the read-only mappings that the loader made along with the mapping @code. */
void segments_derive(struct segments *s, const struct sideband *code,
		     void (*take)(void *context, const struct sideband *data), void *context);
void segments_free(struct segments *s);
