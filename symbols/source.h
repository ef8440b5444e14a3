/* Source lines and inlined functions, from DWARF. Not safe for threads. */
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

/* All zeros is an empty one. */
struct source_index {
	bool has_units;
	struct range_list units; /* to the offsets of their DIEs */
	struct map functions;	 /* by unit, to a range_list likewise; made when first needed */
};

/* Fills @frames, innermost first. Returns how many; at least one, which may be empty. */
size_t source_lookup(struct source_index *index, Dwarf *dwarf, uint64_t address,
		     struct source_frame frames[MAX_INLINE_DEPTH]);
void source_index_free(struct source_index *index);
