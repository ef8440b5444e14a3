/*
 * A wait for a stream or a context cannot end before the work that was launched there earlier. So
 * where it seems to, the GPU's clock is ahead by at least the difference.
 */
#pragma once

#include "format/client.h"

#define RECENT_WAITS 16

/* These are the latest waits of one process. Zero it at first. */
struct waits {
	struct wait {
		uint64_t start, end, context, stream;
		bool is_for_context;
	} items[RECENT_WAITS];
	uint64_t count;
};

/* Takes a CLIENT_SYNC record. */
void waits_add(struct waits *w, const struct client_record *sync);

/*
 * Returns the earliest end of a wait that covered @work, whose launch had returned at @launched; or
 * UINT64_MAX if none is known.
 */
uint64_t waits_first_end(const struct waits *w, const struct work_values *work, uint64_t launched);
