/* GPU work and unified memory, with arrows from each cause to what it caused. */
#pragma once

#include "export/perfetto/tracks.h"
#include "read/passes/gpu/um.h"

#define RECENT_CAUSES 256

/* A cause is a prefetch call, which later migrations may result from. */
struct gpu_cause {
	uint64_t id;
	uint32_t pid, device;
	uint64_t first, last; /* its addresses */
};

/* Only the latest causes are kept. */
struct gpu_causes {
	struct gpu_cause items[RECENT_CAUSES];
	uint64_t count;
};

/* Set @tracks and zero the rest. */
struct gpu {
	struct tracks *tracks;
	struct gpu_causes prefetches;
	struct map copies_seen; /* by fault, while some of its copies are to come */
};

/* Takes any GPU record, in time order, even a rejected one. */
void gpu_take(struct gpu *g, const struct item *item);

/* Joins the draft, a perf sample's fault, to the driver's record of the same. */
void gpu_join_sample(struct draft *d, const struct um_fault *fault);

void gpu_free(struct gpu *g);
