/* Unified memory's faults and migrations, summed by object and by kernel. */
#pragma once

#include "export/html/page.h"
#include "read/sample/item.h"

struct traffic_row {
	const char *name; /* interned, or NULL */
	uint64_t gpu_faults, cpu_faults, gpu_fault_ns, thrashing;
	uint64_t htod_bytes, dtoh_bytes, dtod_bytes;
	uint64_t launches, run_ns;
};

struct traffic_table {
	ARRAY(struct traffic_row) rows;
	struct map index;
	struct traffic_row rest;
	bool overflowed;
};

/* A zeroed struct is empty. */
struct traffic {
	struct traffic_row total;
	struct traffic_table objects, kernels;
};

/* Takes a record of unified memory or of a kernel. */
void traffic_add(struct traffic *t, const struct item *item);
void traffic_put(struct traffic *t, struct page *p);
void traffic_free(struct traffic *t);
