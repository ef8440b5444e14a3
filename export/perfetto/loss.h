/* What the recording lacks, as slices. No filter on threads or events hides them. */
#pragma once

#include "export/perfetto/tracks.h"
#include "export/throttles.h"

/* Set @tracks and zero the rest. */
struct loss {
	struct tracks *tracks;
	struct throttles throttles;
};

/* Writes the gaps of the CPUs and the clients, and slices for the recording and its pauses. */
void loss_start(struct loss *l);

/* For any ITEM_OTHER, in time order. */
void loss_take(struct loss *l, const struct item *item);

/* Ends the throttling that lasted, and frees it. */
void loss_finish(struct loss *l);
