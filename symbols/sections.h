/* Names the ELF section at an offset in a mapped file. Only one thread may use it at a time. */
#pragma once

#include "base/map.h"
#include "symbols/space.h"

/* All zeros has read no file yet. */
struct sections {
	struct map files; /* by mapped file */
};

/*
 * Returns the name, which lasts until sections_free(). Returns NULL if the offset is in no section,
 * or if the file at that path does not have the build id that was recorded.
 */
const char *sections_find(struct sections *s, const struct mapping *m, uint64_t offset);
void sections_free(struct sections *s);
