/* Pairs the kernel's THROTTLE and UNTHROTTLE records into stretches of time. */
#pragma once

#include "base/map.h"
#include "read/sample/item.h"

struct throttle {
	uint32_t event, cpu;
	uint64_t start, end;
};

/* Set @take and @context, and zero the rest. */
struct throttles {
	void (*take)(void *context, const struct throttle *throttle);
	void *context;
	struct map open; /* by event and CPU, to their start plus one */
};

/* Takes any ITEM_OTHER, in time order. */
void throttles_see(struct throttles *t, const struct item *item);

/* Ends at @time the stretches that are still open, and frees @t. */
void throttles_finish(struct throttles *t, uint64_t time);
