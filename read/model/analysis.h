/* A recording with its model and its symbols: all that a view needs to make sense of a sample. */
#pragma once

#include "base/file.h"
#include "read/file/open.h"
#include "read/model/model.h"
#include "symbols/symbolizer.h"

struct analysis {
	struct recording *r;
	struct model *model;
	struct symbolizer *symbolizer;
	uint64_t host_hash;
	bool same_kernel; /* the running one is the recording's, with the same addresses */
	const struct names *wrappers; /* patterns for more allocator wrappers; set by the caller */
	struct causes_past *past;     /* of the parts before this one, or NULL; set by the caller */
};

/*
 * Opens the next recording of @q, as recording_open_next() does. It borrows @pool, which keeps
 * every name for as long as it lasts, and @symfs, which may be NULL.
 */
int analysis_open_next(struct analysis *a, struct file_queue *q, struct intern_pool *pool,
		       const char *symfs, struct error *err);

/* Opens a recording for a view that takes one pass through a timeline, and so can follow a pipe. */
int analysis_open_live(struct analysis *a, const char *path, struct intern_pool *pool,
		       const char *symfs, struct error *err);

/* Waits for a live recording to grow, and extends the model. Stored names come too late to use. */
void analysis_follow(const struct analysis *a);

/* Warns of the missing files and the damage that have been found so far. */
void analysis_warn(const struct analysis *a);

/* Calls analysis_warn(), and frees the analysis. */
void analysis_close(struct analysis *a);

/* Returns @time as CLOCK_REALTIME, or @otherwise for perf.data, which lacks the wall clock. */
uint64_t analysis_realtime(const struct analysis *a, uint64_t time, uint64_t otherwise);
