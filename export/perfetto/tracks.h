/*
 * The tracks of a trace, each described when it is first needed. Slices on one track must nest, so
 * a row that has overlapping ones is several tracks of one name, which Perfetto draws together.
 */
#pragma once

#include "export/perfetto/draft.h"

/* The parent of a row that belongs to no process. */
#define NO_PARENT 0

/* Set @trace and @draft, and zero the rest. */
struct tracks {
	struct trace *trace;
	struct draft *draft;
	uint64_t last_uuid;
	struct map processes, threads, rows;
	struct map births; /* by tid: when a thread started, until it is described */
	struct intern_pool row_keys;
	struct buffer key;
};

struct row;

/* No track of a process may be used before this: it would take over an earlier one's pid. */
static inline uint64_t process_birth(const struct identity *who)
{
	return who->program ? who->program->born : 0;
}

/* These return the tracks of trace->resolver.who. A pid or tid that is reused gets a new one. */
uint64_t tracks_process(struct tracks *t);
uint64_t tracks_thread(struct tracks *t);

/* Notes when threads start. It must be called for each fork. */
void tracks_take_sideband(struct tracks *t, const struct sideband *s, uint64_t time);

/* @parent is a process, a thread or NO_PARENT. The row lasts as long as @t. */
struct row *tracks_row(struct tracks *t, uint64_t parent, const char *name);

/* Writes the draft as a slice, cut to --time, on a track of the row that has room for it. */
void tracks_put_slice(struct tracks *t, struct row *row, uint64_t start, uint64_t end);
void tracks_put_instant(struct tracks *t, struct row *row, uint64_t time);

/* These return a row's track: for a caller that keeps its slices apart itself, and for values. */
uint64_t tracks_lane(struct tracks *t, struct row *row, uint32_t lane);
uint64_t tracks_counter(struct tracks *t, struct row *row, enum counter_unit unit);

void tracks_free(struct tracks *t);
