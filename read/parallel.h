/* Reads a recording's samples on all CPUs and in no order, with each fault's completion folded in.
 */
#pragma once

#include "read/sample/filter.h"

#define MAX_READ_THREADS 16

/* One thread's consumer of samples. @resolver has entered each sample that @take gets. */
struct sample_taker {
	struct resolver *resolver;
	void (*take)(void *context, const struct item *sample);
	void *context;
};

/*
 * Gives each sample that passes @filter to one of the takers; --marker is not applied. Returns
 * false if the faults can be paired only in time order. The caller must then discard what the
 * takers got, and use a timeline.
 */
bool read_in_parallel(const struct filter *filter,
		      const struct sample_taker takers[MAX_READ_THREADS]);
