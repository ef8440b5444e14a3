/* A summary holds the figures of `umrec report --gpu`, over one or more recordings. */
#pragma once

#include "report/gpu/stacks.h"

enum gpu_table {
	GPU_KERNELS,
	GPU_COPIES, /* and memsets */
	GPU_CALLS,
	GPU_WAITS,
	GPU_RANGES,   /* the GPU's work, by the marker in which it was launched */
	GPU_LAUNCHES, /* kernels, by name and by the stack that launched them */
	GPU_MEMORY,
	GPU_IDLE_CPU, /* what the CPU did in all the gaps together */
	GPU_TABLES,
};

struct gpu_row {
	const char *name;	       /* interned or static; NULL if unknown */
	const char *activity;	       /* of the CPU in a gap: call, range, faults or samples */
	const struct cpu_stack *stack; /* of a launch */
	uint64_t count, time_ns, min_ns, max_ns;
	uint64_t bytes, pageable_bytes, peak_bytes;
	uint64_t in_graphs, failed;
};

struct gpu_rows {
	struct gpu_row **items;
	size_t len, cap;
	struct map index;
};

/* A device is one GPU as one process used it. */
struct gpu_device {
	const char *file, *comm, *name; /* interned; the last two may be NULL */
	uint32_t pid, device;
	uint64_t busy_ns, idle_ns, gaps;
	uint64_t idle_in_calls_ns; /* while the thread that ended the gap was in a CUDA call */
};

/* A gap is a time in which a device had no kernel, copy or memset, between two that it had. */
struct gpu_gap {
	const struct gpu_device *device;
	uint64_t start, end; /* on the CPU's clock */
	uint64_t offset_ns;  /* of its start as the GPU stamped it, since the recording began */
	const char *after, *before;    /* the names of the work on each side */
	uint32_t tid;		       /* that launched the work that ended it */
	const struct cpu_stack *stack; /* of that launch, or NULL */
	uint64_t in_calls_ns;
	struct gpu_rows cpu;
};

/* To start a summary, set @most_gaps and zero the rest. With 0, it does not look into the gaps. */
struct gpu_summary {
	size_t most_gaps;
	struct gpu_rows tables[GPU_TABLES];
	ARRAY(struct gpu_device *) devices;
	ARRAY(struct gpu_gap) gaps; /* the longest */
	uint64_t work, work_without_launch;
	uint64_t skew_ns;     /* the most that any GPU's clock was seen to be off */
	bool has_cpu_samples; /* of an event that is no page fault */
};

/* Returns the row that has the name, activity and stack of @key. It adds the row if need be. */
struct gpu_row *gpu_rows_find(struct gpu_rows *rows, struct gpu_row key);

/* Counts one more occurrence, which lasted @ns. */
void gpu_row_count(struct gpu_row *row, uint64_t ns);

/* Sorts the gaps, the longest first, and keeps @most_gaps of them. */
void gpu_summary_prune(struct gpu_summary *s);

/* Sorts the rows of every table by their time, or else @by_bytes, and prunes the gaps. */
void gpu_summary_rank(struct gpu_summary *s, bool by_bytes);
void gpu_summary_free(struct gpu_summary *s);
