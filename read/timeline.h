/*
 * Gives a recording's items in time order: filtered, with each fault's completion folded into its
 * sample, and with the item's thread entered in the caller's resolver.
 */
#pragma once

#include "read/passes/slices.h"
#include "read/sample/filter.h"

enum timeline_wants {
	/* Each of these five makes the timeline read the recording from its start. */
	WANT_CLIENTS = 1,    /* clients' records come as items */
	WANT_OBJECTS = 2,    /* item->object is set */
	WANT_MARKERS = 4,    /* item->marker is set */
	WANT_UM = 8,	     /* item->fault and item->kernel are set */
	WANT_LAUNCHES = 256, /* GPU work gets item->launch, and that launch's thread and marker */
	WANT_ALL = 15 | WANT_LAUNCHES,

	WANT_DISABLED = 16, /* the times when events were off come as ITEM_GAP too */
	/* Items that the filters reject come too, marked, as far as they are read and within
	 * --marker. */
	WANT_REJECTED = 32,
	WANT_WHOLE =
		64, /* with WANT_REJECTED: every item comes, whatever --time and --marker say */
	WANT_NO_PROGRESS =
		128,	      /* no progress line is shown, because the caller prints as it goes */
	WANT_CAUSES = 1024,   /* item->why is set; the recording is read from its start */
	WANT_RESIDENT = 2048, /* ITEM_RESIDENT comes too, and no filter judges it */
};

/* Returns what must be worked out before @f can judge an item. A timeline adds this by itself. */
static inline unsigned int timeline_wants_of(const struct filter *f)
{
	return (f->markers.len ? WANT_MARKERS : 0) | (f->objects.len ? WANT_OBJECTS : 0) |
	       (f->causes ? WANT_CAUSES : 0);
}

struct timeline;

/* Reads the recording of @resolver's analysis. @filter is bound to it. Both are borrowed. */
struct timeline *timeline_open(struct resolver *resolver, const struct filter *filter,
			       unsigned int wants);

/*
 * Passes each slice to @take when it ends, with its thread entered and slice->rejected set. The
 * timeline must want markers.
 */
void timeline_on_slice(struct timeline *t, slice_fn *take, void *context);

/* @call comes before each wait for a live recording. If it returns false, the timeline ends. */
void timeline_before_wait(struct timeline *t, bool (*call)(void *context), void *context);
void timeline_close(struct timeline *t);

/* Returns the pass of unified memory, or NULL if it was not wanted or has nothing to do. */
const struct um *timeline_um(const struct timeline *t);

/* Returns the names of the slices that hold the last item, as slices_holding() does. */
const struct slice_names *timeline_slices(const struct timeline *t);

/* Returns the next item, which is valid until the next call, or NULL at the end. */
const struct item *timeline_next(struct timeline *t);
