/* One record of a recording, parsed. */
#pragma once

#include "base/units.h"
#include "events/sideband.h"
#include "report/input/recording.h"

/* How far past the end of a range of time a completion is looked for. */
#define COMPLETION_SLACK_NS (10 * NS_PER_S)

enum item_type {
	ITEM_SAMPLE,
	ITEM_COMPLETION, /* given out only when its fault's own sample is not in the recording */
	ITEM_RESIDENT,	 /* a change of resident size; never given out */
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

enum populated_source {
	POPULATED_UNKNOWN,
	POPULATED_MEASURED,
	POPULATED_APPROXIMATE,
	POPULATED_PAGE_SIZE,
	POPULATED_SOURCES,
};

extern const char *const populated_source_names[POPULATED_SOURCES];

/* The bytes that a fault mapped. */
struct populated {
	uint64_t bytes;
	enum populated_source source;
	bool anonymous; /* the kernel counted it as anonymous memory */
};

struct item {
	enum item_type type;
	uint32_t cpu; /* STREAM_NO_CPU if unknown */
	uint64_t time;
	uint32_t event;
	bool from_proc;		/* a side-band record for something that predates the recording */
	bool awaits_completion; /* a fault whose completion was recorded too */
	const struct perf_event_header *record; /* NULL for a gap */
	struct sample sample;
	struct completion completion;
	struct populated populated;
	const struct gap *gap;
};

/* Borrows the record. False for one that is malformed or unwanted, or that the ledger stands in
 * for. */
bool item_init(struct item *item, const struct recording *r, const struct chunk_ref *chunk,
	       const struct decoded *decoded);

/* Folds @end into @fault, the last fault of its thread before it, unless they may not belong
 * together. */
bool item_complete(struct item *fault, const struct item *end, const struct recording *r);

/* The size of the page at the sample's address, after the fault if it is one; or 0. */
static inline uint64_t item_page_bytes(const struct item *item)
{
	return item->completion.known ? item->completion.page_bytes : item->sample.data_page_size;
}
