/*
 * This pass gives each unified-memory fault a size, a thread and its migrations, none of which
 * CUPTI records. docs/cuda.md has the rules.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/passes/gpu/names.h"
#include "read/passes/gpu/prefetch.h"
#include "read/sample/item.h"

enum size_source {
	SIZE_MODELLED,	/* by the driver's rule */
	SIZE_COPIES,	/* the sum of the migrations that were joined to it */
	SIZE_POPULATED, /* the kernel's count of what it mapped */
	SIZE_SOURCES,
};

extern const char *const size_source_names[SIZE_SOURCES];

struct um_fault {
	uint64_t id; /* from 1 */
	uint64_t time, duration, address;
	uint32_t pid, processor; /* a device, or DEVICE_CPU */
	uint64_t demanded_bytes, extra_bytes;
	uint64_t migrated_bytes; /* of those two; the rest was touched for the first time */
	enum size_source source;
	uint32_t copies;
	const struct page_set *predicted; /* the pages that the model says it migrates */
	uint64_t modelled_bytes; /* of those pages, and of the ones that it touches first */

	/* These are set once the timeline has passed a CPU fault's perf sample. */
	bool has_sample;
	uint32_t tid;
	uint64_t latency_ns; /* or UNKNOWN */

	/* These are set once the timeline has passed a GPU fault or one of its copies. */
	const char *kernel;
	bool kernel_is_guess; /* kernels of other names ran on that GPU too */
};

/* Reads the clients' records once. The result grows with the number of faults and migrations. */
struct um *um_build(const struct analysis *a);
void um_free(struct um *um);

/*
 * Takes every item of the recording, in time order. Sets item->fault for a fault's record, its perf
 * sample and its migrations, and item->kernel for a record that was made while a kernel ran.
 */
void um_take(struct um *um, struct item *item);
