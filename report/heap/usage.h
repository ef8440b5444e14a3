/* A heap usage holds the figures of `umrec report --heap`, by site and by allocation stack. */
#pragma once

#include "report/gpu/stacks.h"
#include "report/query.h"

enum heap_measure {
	HEAP_PEAK_BYTES, /* These were live at the moment when the total was highest. */
	HEAP_LEAKED_BYTES,
	HEAP_TEMPORARY, /* The thread's very next call freed these blocks. */
	HEAP_ALLOCATIONS,
	HEAP_ALLOCATED_BYTES,
	HEAP_LEAKED_BLOCKS,
	HEAP_MEASURES,
};

struct heap_stack {
	const struct cpu_stack *stack; /* It is NULL if the calls had none. */
	uint64_t sums[HEAP_MEASURES];
};

struct heap_site {
	const char *name; /* It is interned, or NULL. */
	uint64_t sums[HEAP_MEASURES];
	struct footprint footprint;
	struct map stacks; /* It maps a struct cpu_stack to its struct heap_stack. */
};

struct heap_usage {
	struct intern_pool pool;
	struct map sites; /* It maps a name to its struct heap_site. */
	uint64_t sums[HEAP_MEASURES], touched_bytes;
	uint64_t peak_time_ns;	/* It counts from the start of the recording that has the peak. */
	uint64_t running_bytes; /* So many of the leaked bytes are of processes that had not ended.
				 */
	bool has_calls, has_faults, complete;
	struct title title;
	struct names notes;
};

void heap_usage_free(struct heap_usage *u);

struct heap_sites {
	const struct heap_site **items;
	size_t len, cap;
};

struct heap_stacks {
	const struct heap_stack **items;
	size_t len, cap;
};

/* Each of these returns a list, largest @by first, which the caller frees with array_free(). */
struct heap_sites heap_rank_sites(const struct heap_usage *u, enum heap_measure by);
struct heap_stacks heap_rank_stacks(const struct heap_site *site, enum heap_measure by);
