/*
 * What a perf sample has no room for: the rate of page faults, the time in them and the bytes that
 * they mapped as counters, and the faults that are worth a look as slices.
 */
#pragma once

#include "export/perfetto/tracks.h"

struct faults {
	struct tracks *tracks;
	bool counted[MAX_EVENTS];
	uint64_t bin_ns;
	struct map meters; /* by process, and NO_PARENT for the sum */
};

void faults_init(struct faults *f, struct tracks *tracks);

/* For any sample, in time order, once trace->resolver has entered its thread. */
void faults_take(struct faults *f, const struct item *sample);

/* Writes the last values, and frees it. */
void faults_finish(struct faults *f);
