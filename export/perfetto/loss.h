/* What the recording lacks, as slices. No filter on threads or events hides them. */
#pragma once

#include "export/perfetto/tracks.h"
#include "export/throttles.h"

/* Set @tracks and zero the rest. */
struct loss {
	struct tracks *tracks;
	struct throttles throttles;
};

/* Writes the gaps of the CPUs and the clients, and slices for the recording and its time off. */
void loss_start(struct loss *l);

/* Takes any ITEM_OTHER, in time order, even a rejected one. */
void loss_take(struct loss *l, const struct item *item);

/* Ends any throttling that is still going on, and frees @l. */
void loss_finish(struct loss *l);
