/* One file of a recording, from its first chunk to its stored names. Most recordings have one. */
#pragma once

#include "record/names/hit_set.h"
#include "record/output/meta_writer.h"

struct session;

struct part {
	struct destination destination;
	struct output *output;
	struct meta_writer meta_writer;
	struct meta meta; /* shares all that it points to with the setup's */
	struct status status;
	uint64_t cpu_from,
		cpu_until; /* the recorder's; the second is 0 until the next part begins */
	uint64_t carried_bytes;
	struct hit_set carried_hits;
	uint64_t meta_due;
};

/* @path is NULL for one in memory. Returns NULL after a failure. */
struct part *part_open(const char *path, struct error *err);

/* Once the session has its sink. The first part's start is the setup's. */
void part_begin(struct session *s, struct part *p, uint32_t number);

/* Returns 0 or the negative errno of close(). No thread may still be writing to it. */
int part_close(struct part *p);

/* Fails if a write has, or if the user has given up waiting for one. */
int part_check(const struct session *s, const struct part *p, struct error *err);

/* A full journal skips a status; the next one says the same and more. */
void part_put_status(struct session *s, struct part *p, uint64_t watermark);

/* These wait for the output. The first is false once the user has given up on that. */
bool part_flush_snapshot(struct session *s, struct part *p);
void part_wait(struct session *s, struct part *p);

/* Once every reader has left it: makes the file whole. */
void part_finish(struct session *s, struct part *p);

/* After that, and so it can be stopped or killed without harm. */
void part_store_names(struct session *s, struct part *p);
