/* Rotation gives finished files names with a time stamp, and removes the oldest of them. */
#pragma once

#include "base/file.h"
#include "writer/destination.h"

/* The caller sets the first two members and zeroes the rest. */
struct rotation {
	const char *path;   /* the plain name, which the file that is being recorded has */
	uint64_t max_files; /* or 0 to keep them all */
	struct names files; /* those that count against @max_files, the oldest first */
	uint64_t written_files, written_bytes;
	uint64_t last_stamp;
};

/* Returns the plain name with the time in UTC. It sorts after earlier ones. The caller frees it. */
char *rotation_next_name(struct rotation *r);

/* Counts the new file @path, and removes the oldest if there are now too many. */
void rotation_add(struct rotation *r, const char *path, uint64_t bytes);

/* Moves the file @old aside while it is being finished, and gives @next the plain name. */
int rotation_swap(const struct rotation *r, struct destination *old, struct destination *next,
		  struct error *err);

/* Gives the finished file @d its final name, and counts it. */
int rotation_store(struct rotation *r, struct destination *d, uint64_t bytes, struct error *err);
