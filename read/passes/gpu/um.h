/*
 * Unified memory's faults, each with its size. CUPTI gives a fault neither size nor thread, and a
 * migration no fault, so all three are worked out here. docs/cuda.md has the rules.
 */
#pragma once

#include "read/model/analysis.h"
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
	const struct page_set
		*predicted;	 /* the pages of its block that the model says it migrates */
	uint64_t modelled_bytes; /* with those that it says are touched first */

	/* A CPU fault's perf sample, once the timeline has passed it. */
	bool has_sample;
	uint32_t tid;
	uint64_t latency_ns; /* or UNKNOWN */

	/* A GPU fault's kernel, once the timeline has passed the fault or one of its copies. */
	const char *kernel;
	bool kernel_is_guess; /* kernels of other names ran on that GPU too */
};

static inline bool um_is_fault(const struct um_values *um)
{
	return um->kind == UM_CPU_FAULT || um->kind == UM_GPU_FAULT;
}

static inline bool um_is_migration(const struct um_values *um)
{
	return um->kind == UM_HTOD || um->kind == UM_DTOH || um->kind == UM_DTOD;
}

/* The processor that a fault is on, or that a migration goes to. */
static inline uint32_t um_processor(const struct um_values *um)
{
	if (um->kind == UM_CPU_FAULT || um->kind == UM_DTOH)
		return DEVICE_CPU;
	return um->kind == UM_GPU_FAULT ? um->from : um->to;
}

/* The processor that a migration or a remote map comes from. */
static inline uint32_t um_source(const struct um_values *um)
{
	return um->kind == UM_HTOD ? DEVICE_CPU : um->from;
}

struct um;

/* Reads the clients' records once. Its memory grows with the number of faults and migrations. */
struct um *um_build(const struct analysis *a);
void um_free(struct um *um);

/*
 * For a recording's items in time order from the start. Sets item->fault for a fault's record, its
 * perf sample and its migrations, and item->kernel for whatever happened while one ran.
 */
void um_take(struct um *um, struct item *item);
