/* Finds source lines and inlined functions in DWARF. Only one thread may use an index at a time. */
#pragma once

#include "base/map.h"
#include "symbols/binary.h"

#define MAX_INLINE_DEPTH 32

/* The strings belong to the binary. */
struct source_frame {
	const char *function; /* still mangled; NULL for the last frame, which the symbols name */
	const char *file;
	uint32_t line;
};

/* The index is filled as lookups need it. Zero it before the first. */
struct source_index {
	bool has_units;
	struct range_list units; /* maps addresses to the DIE offsets of their units */
	struct map functions;	 /* holds such a list for the functions of each unit */
};

/* Fills @frames, innermost first, and returns their number: at least one, which may be empty. */
size_t source_lookup(struct source_index *index, Dwarf *dwarf, uint64_t address,
		     struct source_frame frames[MAX_INLINE_DEPTH]);
void source_index_free(struct source_index *index);
