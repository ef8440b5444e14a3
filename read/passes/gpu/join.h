/* The join finds the fault that caused a migration. docs/cuda.md has the rules. */
#pragma once

#include "read/passes/gpu/fault.h"
#include "read/passes/gpu/residency.h"

/* Even without skew, a copy can seem to start this long before the fault that caused it. */
#define JITTER_NS 20000ULL

/* A CPU fault's copies can start this long after it, and its record this long after its sample. */
#define CPU_FAULT_NS (100 * NS_PER_MS)

/* A join serves one process. Set the first three members and zero the last. */
struct join {
	struct um_faults *faults;
	struct residency *residency;
	uint64_t page_bytes;
	struct map last_faults; /* by processor, to an id */
};

/* Takes the faults in the order of their cpu_time. */
void join_add_fault(struct join *j, struct um_fault *f);

/*
 * Returns the fault that caused @copy, which started at @cpu_time, or NULL. The join must have the
 * faults up to JITTER_NS after that time, and no later ones.
 */
struct um_fault *join_find_cause(struct join *j, const struct um_values *copy, uint64_t cpu_time);

void join_free(struct join *j);
