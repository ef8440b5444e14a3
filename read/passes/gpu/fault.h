/* These types hold what the unified-memory pass works out about a fault. */
#pragma once

#include "read/passes/gpu/names.h"
#include "read/passes/gpu/prefetch.h"
#include "read/sample/item.h"

enum size_source {
	SIZE_MODELLED,	/* by the driver's rule */
	SIZE_COPIES,	/* the sum of the migrations that were joined to it */
	SIZE_POPULATED, /* the kernel's count of what it mapped */
	SIZE_UNKNOWN,	/* the fault is outside managed memory, where the rule does not hold */
	SIZE_SOURCES,
};

struct um_allocation {
	struct object object; /* set once the timeline has passed its record */
	bool is_lower_bound;  /* a batch may have touched pages of it that are not counted */
};

enum share_kind {
	SHARE_MIGRATED,
	SHARE_FIRST_TOUCH, /* as the driver's rule predicts it */
	SHARE_CAME_BACK,   /* a first touch on a GPU, proved when its pages left that GPU */
};

/* A share is the part of a fault's or a migration's bytes that lies in one allocation. */
struct um_share {
	const struct object *object; /* NULL for the record's own */
	uint64_t address, bytes;
	uint64_t demanded_bytes; /* of those */
	enum share_kind kind;
};

struct um_shares {
	struct um_share *items;
	size_t len, cap;
};

struct um_fault {
	uint64_t id; /* from 1 */
	uint64_t time, duration, address;
	uint32_t pid, processor; /* a device, or DEVICE_CPU */
	uint64_t demanded_bytes, extra_bytes;
	uint64_t migrated_bytes;  /* of those two; the rest was touched for the first time */
	uint64_t came_back_bytes; /* of its proved first touches; with copies, beyond its size */
	enum size_source source;
	uint32_t copies;
	bool is_batch;	     /* the record stands for faults on pages that it does not name */
	bool is_lower_bound; /* it may have touched more pages first than are counted */

	/* These are the bytes that its copies do not have. A share of 0 bytes ends the list. */
	const struct um_share *shares;

	/* The rule says that the fault migrates the first set, and touches the second first. */
	const struct page_set *predicted, *fresh;
	uint64_t modelled_bytes; /* of both sets */

	/* These are set once the timeline has passed a CPU fault's perf sample. */
	bool has_sample;
	uint32_t tid;
	uint64_t latency_ns; /* or UNKNOWN */

	/* A GPU fault belongs to a kernel, or to an explicit copy or memset. */
	const char *kernel;
	uint64_t correlation, kernel_start;
	bool kernel_is_guess; /* kernels of other names ran on that GPU too */

	/* These serve the join of copies to faults. */
	uint64_t cpu_time;   /* its time without the skew of its GPU's clock */
	uint64_t earlier_id; /* of the last fault before it on its processor, or 0 */
};

struct um_faults {
	struct um_fault *items;
	size_t len, cap;
};

/* Returns @bytes, one of the fault's sizes, or UNKNOWN if the fault has no size. */
static inline uint64_t um_fault_size(const struct um_fault *f, uint64_t bytes)
{
	return f->source == SIZE_UNKNOWN ? UNKNOWN : bytes;
}

/* Returns how many bytes of a range lie in the page, of @page_bytes, that @f asked for. */
static inline uint64_t um_fault_demands(const struct um_fault *f, uint64_t address, uint64_t bytes,
					uint64_t page_bytes)
{
	uint64_t page = f->address / page_bytes * page_bytes;
	uint64_t first = MAX(page, address), last = MIN(page + page_bytes - 1, address + bytes - 1);

	return bytes && first <= last ? last - first + 1 : 0;
}
