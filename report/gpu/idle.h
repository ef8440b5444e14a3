/*
 * A gap is known only once it ends, so a second pass over the recording finds what the CPU did
 * meanwhile: the calls and ranges of the thread that ended the gap, and the samples of its process.
 */
#pragma once

#include "report/gpu/summary.h"

/* This indexes all the gaps of one recording. All zeros is an empty index. */
struct idle_index {
	struct map lanes; /* by process and thread; thread 0 has the gaps of all */
};

/* Takes the gaps of each device in time order. */
void idle_add_gap(struct idle_index *index, struct gpu_device *device, const struct gpu_gap *gap);

/* Fills in GPU_IDLE_CPU, and the CPU's rows of those of the longest gaps that are from @file. */
void idle_explain(const struct idle_index *index, struct gpu_summary *s, const struct analysis *a,
		  const char *file);

void idle_free(struct idle_index *index);

/*
 * Returns true for a CUDA call that a thread made itself, and false for one that CUDA made within
 * another. It must see the calls in time order. @call_ends starts empty; free it with map_free().
 */
bool cuda_call_is_outermost(struct map *call_ends, const struct client_record *call);

/* Returns the call's interned name without its version, or NULL. */
const char *cuda_call_name(const struct analysis *a, const struct client_record *call);
