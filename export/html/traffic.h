/* Turns a GPU's faults, migrations and work into entries of the breakdown. */
#pragma once

#include "export/html/breakdown.h"
#include "read/passes/gpu/names.h"

/* A zeroed struct has seen nothing. */
struct traffic {
	struct map stalled_until; /* by process, GPU, and object or kernel */
};

/* Takes a record of unified memory, or of a GPU's work. */
void traffic_add(struct traffic *t, struct breakdown *b, struct entered_item record);
void traffic_free(struct traffic *t);

/* As in `report --um` and Nsight Systems, a GPU's record counts for each of its groups of faults.
 */
static inline uint64_t traffic_faults(const struct um_values *um)
{
	return um->kind == UM_GPU_FAULT ? um->value : 1;
}
