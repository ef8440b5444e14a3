/* A part is a stretch of a recording that can be read alone. Most recordings have only one. */
#pragma once

#include "record/output/meta_writer.h"

struct part {
	struct destination destination;
	struct output *output;
	struct meta_writer meta_writer;
	struct meta meta; /* a shallow copy of the setup's */
	struct status status;
	struct gap_list disabled; /* those that are still to be written when the part ends */
	/* When readers were sent on from the part, and when all had left; on CLOCK_MONOTONIC. */
	uint64_t cut_at, left_at;
	uint64_t cpu_from, cpu_until; /* the recorder's CPU time; the second is 0 until the cut */
	uint64_t carried_bytes;
	uint64_t meta_due;
};

/* A NULL @path opens a part in memory. Returns NULL after a failure. */
struct part *part_open(const char *path, struct error *err);

/* No thread may still write to the part. Returns 0, or the negative errno of close(). */
int part_close(struct part *p);

/* Fails if a write to the part has failed. */
int part_check(const struct part *p, struct error *err);

/* Writes p->status, with the recorder's CPU time. Returns 0 or -ENOBUFS. */
int part_put_status(struct part *p);
