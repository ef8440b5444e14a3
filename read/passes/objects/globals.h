/* Finds the global variable at a data address. .bss is anonymous, so the mapping cannot tell. */
#pragma once

#include "read/sample/resolver.h"

/* The code that one program has mapped, by address. A zeroed list is filled on first use. */
struct images {
	bool listed;
	ARRAY(const struct mapping *) mappings;
};

struct global {
	const char *name; /* NULL if only the segment is known */
	const char *dso;
	uint64_t address, size;
};

/* Looks in the process that @r has entered. @data is the mapping of @address, or NULL. */
bool global_find(struct resolver *r, struct images *images, uint64_t address,
		 const struct mapping *data, struct global *found);
