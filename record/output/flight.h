/* The flight recorder keeps the latest finished parts in memory, and writes them as one file. */
#pragma once

#include "record/output/part.h"
#include "record/plan/setup.h"

/* Whole parts are dropped, so what is kept can be off by one part in this many. */
#define FLIGHT_PARTS 4

/* The caller sets @length and zeroes the rest. */
struct flight {
	struct length length;	    /* how much to keep */
	ARRAY(struct part *) parts; /* the oldest first */
	uint64_t file_bytes;	    /* of the file that was written last */
};

/* Drops the parts that are too old to be kept beside @newest, which is finished. */
void flight_trim(struct flight *f, const struct part *newest);

/* Writes the kept parts and then @newest to the file @path. */
int flight_write(struct flight *f, const struct part *newest, const char *path, struct error *err);

/* Takes over the finished part @p. */
void flight_keep(struct flight *f, struct part *p);
void flight_fini(struct flight *f);
