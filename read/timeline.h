/* Everything in a recording in time order, with each fault's completion folded into its sample. */
#pragma once

#include "read/passes/slices.h"
#include "read/sample/filter.h"

/* Each of these needs the recording from its start. */
enum timeline_wants {
	WANT_CLIENTS = 1, /* their records as items */
	WANT_OBJECTS = 2,
	WANT_MARKERS = 4,
	WANT_UM = 8,
	WANT_ALL = 15,
	WANT_DISABLED = 16, /* not one of those: GAP_DISABLED comes as ITEM_GAP too */
};

struct timeline;

/*
 * Gives at least the items within --time, and no sample or client's record outside --marker. The
 * other filters are the caller's to apply. @filter is bound to the recording.
 */
struct timeline *timeline_open(const struct analysis *a, const struct filter *filter,
			       unsigned int wants);

/* As phases_on_slice(), for a timeline that wants markers. */
void timeline_on_slice(struct timeline *t, slice_fn *take, void *context);

/* @call comes before each wait for a live recording. If it returns false, the timeline ends. */
void timeline_before_wait(struct timeline *t, bool (*call)(void *context), void *context);
void timeline_close(struct timeline *t);

/* NULL at the end. The item is valid until the next call. */
const struct item *timeline_next(struct timeline *t);
