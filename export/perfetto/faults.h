/*
 * Draws what a Perfetto sample has no room for. Counters show the rate of page faults, the time
 * spent in them and the bytes that they mapped. Slices show the faults that are worth a look.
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

/* Takes any sample, in time order, once trace->resolver has entered its thread. */
void faults_take(struct faults *f, const struct item *sample);

/* Writes the last values, and frees @f. */
void faults_finish(struct faults *f);
