/* The signals that the recorder receives. They arrive through a descriptor, in the main loop. */
#pragma once

#include "record/target/child.h"

struct signals {
	int fd;
	int first;	     /* the first signal that asked the recorder to stop, or 0 */
	uint64_t grace_from; /* when the command was first asked to end, on CLOCK_MONOTONIC; or 0 */
};

/* What the signals that were read at one time ask of the recorder. */
struct signal_requests {
	bool snapshot, stop;
	bool insists; /* a request to stop was repeated after the grace period */
};

/* Blocks the signals in this thread, so call it before any other thread starts. */
int signals_open(struct signals *s, struct error *err);

/* Reads the pending signals. It reaps @child if that has ended, and passes on those to stop. */
struct signal_requests signals_read(struct signals *s, struct child *child);

/* Returns whether the command has had @periods grace periods, of a second each, in which to end. */
bool signals_grace_is_over(const struct signals *s, int periods);
