/*
 * The GPU runs its work long after a thread has asked for it. This pass finds that call again, by
 * CUPTI's correlation id, so that the work gets the thread, the marker and the stack of its launch.
 */
#pragma once

#include "base/file.h"
#include "read/model/analysis.h"
#include "read/sample/item.h"

struct launch {
	uint64_t id; /* from 1, within the recording */
	uint32_t tid;
	uint64_t start, end; /* of its outermost call; 0 if only its stack is known */
	uint8_t frame_count;
	const uint64_t *frames; /* interned; NULL without --stacks */

	/* These are set once the timeline has passed the call. */
	bool is_placed, is_placed_by_call, within_marker;
	const char *marker;
};

/* This is the state of a GPU, for one process, at the start of some work. */
struct gpu_state {
	const char *name;      /* of the GPU; interned, or NULL */
	uint64_t idle_ns;      /* since the process's earlier work there ended */
	const char *last_work; /* the name of the work that ended last */
	int64_t skew_ns;       /* its clock is at least this far ahead of the CPU's, or behind */
};

/* Returns the kernel's name, or a label for a copy or a memset. */
const char *gpu_work_name(const struct item *work);

/* Borrows @markers, the names that --marker gave. It is NULL if no launch will be placed. */
struct launches *launches_new(const struct analysis *a, const struct names *markers);
void launches_free(struct launches *l);

/*
 * Takes every client's item in time order, after unified memory has. Sets item->launch for a call
 * that can start GPU work or wait for it, for that work or wait, and for the faults that the work
 * raised. Work also gets item->gpu and item->kernel. Its record and a wait's, which must be
 * writable, get the call's thread.
 */
void launches_take(struct launches *l, struct item *item);

/*
 * Takes an item that has a launch, after the slices have, with their answer. A call keeps that and
 * its marker, and its work gets them in place of its own. Returns the answer that holds.
 */
bool launches_place(struct item *item, bool within_marker);

/* Call it after model_forget(). */
void launches_forget(struct launches *l);
