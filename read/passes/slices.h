/*
 * Tracks the open slices of each thread, each process and the whole recording. This pass must see
 * a recording's items in time order from the start. docs/timeline.md has the rules.
 */
#pragma once

#include "base/file.h"
#include "read/model/analysis.h"
#include "read/sample/item.h"

struct slice {
	const struct client_record *begin; /* it has the name, scope, thread and arguments */
	uint64_t start, end;
	uint32_t lane;	    /* slices of one scope and lane never overlap; on a thread, its depth */
	bool is_phase;	    /* from a plain mark to the next */
	bool unfinished;    /* its thread or the recording ended first */
	bool within_marker; /* it began within a slice that --marker names, or is one */
	bool rejected;	    /* by any filter; only a timeline sets this */
};

typedef void slice_fn(void *context, const struct slice *slice);

struct slice_names {
	const char **items; /* interned */
	size_t len, cap;
};

struct slices;

/* Borrows @wanted, the names that --marker gave. */
struct slices *slices_new(const struct analysis *a, const struct names *wanted);
void slices_free(struct slices *p);

/* @take gets each slice that was begun and ended by separate markers, when it ends. */
void slices_on_slice(struct slices *p, slice_fn *take, void *context);

/* Sets item->marker. Returns false for a sample or a client's record outside the wanted slices. */
bool slices_take(struct slices *p, struct item *item);

/* Returns the names by which --marker would take the last sample or client's record. Some may
 * repeat. */
const struct slice_names *slices_holding(const struct slices *p);

/* Ends the slices that are still open. */
void slices_finish(struct slices *p, uint64_t time);

/* Call it after model_forget(), with the pids that it gave. */
void slices_forget(struct slices *p, const struct map *pids);
