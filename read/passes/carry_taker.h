/* The receiver of what one part of a recording passes on, so that the next can be read alone. */
#pragma once

#include "events/sideband.h"
#include "format/client.h"

struct carry_taker {
	void *context;
	/* This takes the names and mappings that held when the next part began. They come first. */
	void (*state)(void *context, const struct sideband *record);
	/* This takes what happened after that, but still went to the earlier part. */
	void (*change)(void *context, const struct sideband *record, uint64_t time);
	/* This takes a live block, an open slice, or a later call of an allocator. */
	void (*client)(void *context, const struct client_record *record);
};
