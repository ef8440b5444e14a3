/*
 * The thread behind --gpu-counters asks NVML for each GPU's state. Some of those calls take tens
 * of milliseconds, so it is a client like any other, with a ring of its own.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "ringbuf/handover.h"

/* A zeroed struct is a thread that has not started. */
struct gpu_counters {
	struct handover_address address;
	pthread_t thread;
	atomic_bool runs;
};

/* What goes wrong later is noted in the recording, as for any client. */
void gpu_counters_start(struct gpu_counters *g, const struct handover_address *address);
void gpu_counters_stop(struct gpu_counters *g);

/* Returns whether NVML has counters. The caller frees @finding: the reason, or how many GPUs. */
bool gpu_counters_probe(char **finding);
