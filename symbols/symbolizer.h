/*
 * Names code, and never wrongly: a file is used only if it is provably the one that was mapped.
 * Otherwise the names stored in the recording are used, and failing those there is no name.
 * Any thread may call it; calls take a lock, so callers keep a cache.
 */
#pragma once

#include "base/intern.h"
#include "format/symbols.h"
#include "symbols/cfi.h"

struct symbolizer_options {
	struct intern_pool *pool; /* for every string and place; not to be used meanwhile */
	const char *symfs;	  /* a root to look under, or NULL */
	bool same_kernel;	  /* the running one is the recording's, with the same addresses */
	bool same_host;
	uint64_t end_realtime_ns; /* of the recording; 0 if it has only just ended */
};

struct source_place {
	const char *function; /* demangled, or NULL */
	const char *file;     /* or NULL */
	uint32_t line;
};

/* What is at one address: the innermost inlined function first, and the real one last. */
struct place {
	size_t depth; /* at least 1 */
	struct source_place frames[];
};

enum detail {
	DETAIL_FUNCTION,
	DETAIL_OWN_SOURCE, /* lines and inlined functions, unless they are in a debug package */
	DETAIL_SOURCE,
};

struct symbolizer;
struct code;

struct symbolizer *symbolizer_new(const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *s);

void symbolizer_add_stored(struct symbolizer *s, const struct symbol_block *block);

/* Ignores the offsets. */
struct code *symbolizer_code(struct symbolizer *s, const struct hit_code *id);

/* Never NULL. Equal places have equal addresses. */
const struct place *symbolizer_place(struct symbolizer *s, struct code *code, uint64_t offset,
				     enum detail detail);

/* NULL if there is none. It lasts as long as the symbolizer. */
const struct cfi_rule *symbolizer_rule(struct symbolizer *s, struct code *code, uint64_t offset);

/* The variable at @offset, with its name demangled and interned; failing that, the segment. */
bool symbolizer_global(struct symbolizer *s, struct code *code, uint64_t offset,
		       struct global_entry *found);

/* Hands over every variable and segment, as they are stored. */
void symbolizer_list_globals(struct symbolizer *s, struct code *code,
			     void (*take)(void *, const struct global_entry *), void *context);

/* Interned. */
const char *symbolizer_demangle(struct symbolizer *s, const char *name);

/* intern() on the pool, under the lock. */
const void *symbolizer_intern(struct symbolizer *s, const void *data, size_t len);

/* Warns of files that were needed, and that are gone or changed. */
void symbolizer_warn(const struct symbolizer *s);
