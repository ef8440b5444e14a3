/* Finds source lines and inlined functions in DWARF. Only one thread may use an index at a time. */
#pragma once

#include "base/map.h"
#include "symbols/binary.h"

#define MAX_INLINE_DEPTH 32

/* The strings belong to the binary. */
struct source_frame {
	const char *function; /* mangled, or NULL */
	const char *file;
	uint32_t line;
};

struct source_frames {
	size_t depth;	    /* at least 1, though that frame may be empty */
	bool lacks_inlines; /* the line may be that of an inlined function that is not listed */
	bool lacks_dwo;	    /* the reason is that the unit's .dwo file was not found */
	struct source_frame items[MAX_INLINE_DEPTH]; /* the innermost comes first */
};

/* Set @binary and zero the rest. The index is filled as lookups need it. */
struct source_index {
	struct binary *binary;
	bool lacks_supplement; /* then only the lines can be trusted */
	bool has_units;
	struct range_list units; /* maps addresses to the DIE offsets of their units */
	struct map details;	 /* holds the lines and functions of each unit, by that offset */
};

void source_lookup(struct source_index *index, uint64_t address, struct source_frames *frames);
void source_index_free(struct source_index *index);
