/* One record of a recording, parsed. */
#pragma once

#include "base/units.h"
#include "events/sideband.h"
#include "read/file/recording.h"
#include "read/sample/cause.h"

#define SMALLEST_HUGE_PAGE (2 * MIB)

enum item_type {
	ITEM_SAMPLE,
	ITEM_COMPLETION, /* given out only when its fault's own sample is not in the recording */
	ITEM_RESIDENT,	 /* a tracepoint of --populated; given out only for WANT_RESIDENT */
	ITEM_SIDEBAND,
	ITEM_GAP,	 /* at the time that it ends */
	ITEM_OTHER,	 /* THROTTLE, SWITCH and the like */
	ITEM_SCHEDULING, /* a sample of a tracepoint that --sched added */
	ITEM_CLIENT,
};

/* How a fault ended. */
struct completion {
	bool known, major;
	bool failed; /* its thread went on or ended without completing it, and nothing was lost */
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

enum object_kind {
	OBJECT_HEAP,
	OBJECT_NAMED,
	OBJECT_MANAGED,
	OBJECT_GLOBAL,
	OBJECT_STACK,
	OBJECT_MMAP,
	OBJECT_MAPPING, /* nothing better is known */
	OBJECT_KINDS,
};

extern const char *const object_kind_names[OBJECT_KINDS];

/* All the blocks of one program that have one name. It lasts as long as a timeline. */
struct origin {
	enum object_kind kind;
	const char *label, *site; /* interned; the second may be NULL */
	uint64_t blocks, bytes;	  /* so far; 0 where nothing is allocated */
};

/* One block, variable or mapping. */
struct object {
	const struct origin *origin; /* NULL if nothing is known */
	uint64_t serial;
	uint64_t address, size;
};

struct um_fault;

struct item {
	enum item_type type;
	uint32_t cpu; /* STREAM_NO_CPU if unknown */
	uint64_t time;
	uint32_t event;
	uint32_t pid, tid;	/* the thread that it is about; none for a gap */
	bool from_proc;		/* a side-band record for something that predates the recording */
	bool awaits_completion; /* a fault whose completion was recorded too */
	const struct perf_event_header *record; /* NULL for a gap or a client's record */
	struct sample sample;
	struct completion completion;
	struct populated populated;
	struct fault_work work;
	const struct gap *gap;
	const struct client_record *client;

	/* Only a timeline sets the members below, and only those that it was asked for. */
	bool rejected;		/* by a filter */
	struct explanation why; /* valid only if it has a cause */
	struct object object;
	bool uncertain;		     /* records of its process's allocations are missing */
	const char *marker, *kernel; /* interned */
	const struct um_fault *fault;

	/* These are valid only in the item of a client's record. */
	const struct um_share *shares; /* of a migration */
	const struct um_link *link;    /* of a record of unified memory */
	const struct launch *launch;
	const struct gpu_state *gpu;
};

static inline struct item item_of_client(const struct client_record *record)
{
	return (struct item){ .type = ITEM_CLIENT,
			      .cpu = STREAM_NO_CPU,
			      .time = record->time,
			      .client = record,
			      .pid = record->pid,
			      .tid = client_thread(record) };
}

/* Whether item->sample is filled in. */
static inline bool item_is_sampled(const struct item *item)
{
	return item->type == ITEM_SAMPLE || item->type == ITEM_COMPLETION ||
	       item->type == ITEM_SCHEDULING;
}

/* Whether the samples of @e are faults whose completions were recorded too. */
static inline bool event_awaits_completion(const struct event *e, const struct recording *r)
{
	return r->has_completions && e->role == ROLE_SAMPLES &&
	       event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) && !event_borrows_samples(e);
}

bool item_has_data_address(const struct item *sample, const struct recording *r);

/* Borrows the record. Returns false if it is malformed, of no use, or covered by the ledger. */
bool item_init(struct item *item, const struct recording *r, const struct chunk_ref *chunk,
	       const struct decoded *decoded);

/* Returns the size of the page at the sample's address (for a fault, once it has ended), or 0. */
static inline uint64_t item_page_bytes(const struct item *item)
{
	return item->awaits_completion ? item->completion.page_bytes : item->sample.data_page_size;
}
