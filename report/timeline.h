/* Everything in a recording in time order, with each fault's completion folded into its sample. */
#pragma once

#include "events/sideband.h"
#include "report/input/merge.h"

enum item_type {
	ITEM_SAMPLE,
	ITEM_LONE_COMPLETION, /* of a fault whose own sample is not in the recording */
	ITEM_SIDEBAND,
	ITEM_GAP,   /* at the time that it ends */
	ITEM_OTHER, /* THROTTLE and the like */
};

/* How a fault ended. */
struct completion {
	bool known, major;
	uint64_t latency_ns;
	uint64_t page_bytes, phys_addr; /* 0 if not recorded */
};

struct item {
	enum item_type type;
	uint64_t time;
	uint32_t cpu; /* STREAM_NO_CPU if unknown */
	uint32_t event;
	const struct perf_event_header *record; /* NULL for a gap */
	bool from_proc; /* a side-band record for something that predates the recording */
	struct sample sample;
	struct completion completion;
	struct sideband sideband;
	const struct gap *gap;
};

struct timeline;

/* Gives at least the items from @from to @to, on the recording's clock. */
struct timeline *timeline_open(struct recording *r, uint64_t from, uint64_t to);
void timeline_close(struct timeline *t);

/* NULL at the end. The item is valid until the next call. */
const struct item *timeline_next(struct timeline *t);
