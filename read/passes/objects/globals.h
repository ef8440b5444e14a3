/* Finds the global variable at a data address. .bss is anonymous, so the mapping cannot tell. */
#pragma once

#include "read/sample/resolver.h"

/* The places where one program has had a file's code loaded. Zero it before first use. */
struct images {
	size_t listed; /* how many of the program's own mappings have been looked at */
	bool has_ancestors,
		has_library; /* whether those have been, and whether one was a library */
	uint64_t started;    /* when the dynamic linker had loaded what the program needs */
	const char *program; /* its interned path */
	struct mapping load; /* the first mapping of the file that was loaded last */
	bool load_has_image;
	ARRAY(uint64_t) starts;	  /* of each file's first segment of code, in order */
	struct map first_offsets; /* holds the offset of that segment plus 1, by mapped file */
};

struct global {
	const char *name; /* NULL if only the segment is known */
	const char *dso;
	uint64_t address, size;
};

/* Looks up @address for the sample that @r has entered. @data is its mapping, or NULL. */
bool global_find(struct resolver *r, struct images *images, uint64_t address,
		 const struct mapping *data, struct global *found);
void images_free(struct images *images);
