/* A usage holds the figures of `umrec report --um`, by allocation, kernel and CPU stack. */
#pragma once

#include "read/passes/gpu/bounces.h"
#include "read/passes/gpu/um.h"
#include "report/gpu/stacks.h"
#include "report/query.h"

enum um_direction {
	TO_GPU,
	TO_CPU,
	BETWEEN_GPUS,
	UM_DIRECTIONS,
};

struct um_sizes {
	uint64_t faults, demanded_bytes, extra_bytes, first_touch_bytes;
};

struct um_figures {
	uint64_t cpu_faults, timed_cpu_faults, cpu_stall_ns;
	uint64_t gpu_faults, gpu_fault_groups, gpu_stall_ns;
	struct um_sizes sizes[SIZE_SOURCES];
	uint64_t migrations, migration_ns, migrated_bytes[UM_DIRECTIONS][UM_CAUSES];
	uint64_t came_back_bytes; /* of the first touches, those on a GPU that a copy proved */
	bool is_lower_bound;	  /* batches may have touched more pages first than are counted */
	uint64_t unjoined_migrations, unjoined_bytes; /* that a fault caused, but none was found */
	uint64_t thrashes, throttles, throttled_ns, remote_maps, remote_mapped_bytes;
};

enum um_table {
	UM_ALLOCATIONS,
	UM_KERNELS,
	UM_STACKS,
	UM_TABLES,
};

struct um_row {
	const char *name; /* an object, a kernel, or a stack's leaf; NULL for what has none */
	const char *site; /* of an allocation */
	const struct cpu_stack *stack;
	uint64_t count;	 /* blocks allocated, launches, or calls that prefetch */
	uint64_t amount; /* their bytes, or for launches their time */
	struct um_figures figures;
	bool is_wanted;		/* some of it passed the filter; others are left out */
	uint64_t weight, order; /* for ranking */
};

struct um_rows {
	struct um_row **items;
	size_t len, cap;
	struct map index;
};

struct um_usage {
	struct intern_pool pool;
	struct um_figures total;
	struct um_rows tables[UM_TABLES]; /* ranked */
	struct bounces bounces;		  /* ranked */
	uint64_t unjoined_faults;	  /* on the CPU, with no perf sample */
	uint64_t guessed_faults;	  /* on a GPU, while different kernels ran */

	uint64_t untimed_migrations; /* whose end was not after their start */
	struct um_skew skew;

	struct title title;
	bool has_records;   /* of unified memory, whatever the filter */
	bool complete;	    /* no file is damaged or unfinished, and no CUDA record was lost */
	bool lacks_samples; /* of the CPU */
	bool has_stacks;
	bool assumes_driver; /* some faults were modelled without the module's parameters */
	struct names notes;
};

void um_usage_free(struct um_usage *u);

/* Returns the row for @key, which is interned or NULL. A new row is zero but for its order. */
struct um_row *um_rows_find_or_add(struct um_rows *rows, const void *key);

/* Sums the sizes of all sources. */
struct um_sizes um_figures_sizes(const struct um_figures *f);
uint64_t um_figures_migrated(const struct um_figures *f, enum um_direction direction);

static inline uint64_t um_figures_faults(const struct um_figures *f)
{
	return f->cpu_faults + f->gpu_faults;
}
