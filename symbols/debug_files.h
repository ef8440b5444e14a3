/* Finds the files that belong to a binary: on disk, in caches, and on debuginfod servers. */
#pragma once

#include "symbols/binary.h"

struct debug_search {
	const char *path;     /* of the binary, as its process saw it */
	const char *likely;   /* a debug file to try first, or NULL */
	const char *roots[2]; /* are searched before the reader's own root; each may be NULL */
	bool may_download;    /* from the servers in $DEBUGINFOD_URLS, if that is set */
};

/* Returns a cached or downloaded copy of the binary with build id @id, or NULL. */
struct binary *debug_find_copy(const struct build_id *id, bool may_download);

/* Sets b->debug if there is a debug file that provably belongs to @b. */
void debug_find_file(struct binary *b, const struct debug_search *search);

/* Opens the DWARF of @b and joins to it the file that dwz made. False if that file is missing. */
bool debug_find_supplement(struct binary *b, const struct debug_search *search);
