/*
 * The signals that the recorder receives. They arrive through a descriptor, in the main loop. Every
 * signal that would end the process finishes the recording instead. SIGINT, SIGTERM and SIGHUP are
 * meant for the command too. The others are the recorder's own affair, and the command runs on.
 */
#pragma once

#include <signal.h>

#include "record/target/child.h"

struct signals {
	int fd;
	int first;	     /* the first signal that asked the recorder to stop, or 0 */
	uint64_t grace_from; /* when the command was first asked to end, on CLOCK_MONOTONIC; or 0 */
	bool end_command;    /* one of them was meant for the command too */
	bool end_recorder; /* one of them asks the recorder to exit without waiting for the command
			    */
};

/* What the signals that were read at one time ask of the recorder. */
struct signal_requests {
	bool snapshot;
	bool hurry;   /* a person wants the recorder to end */
	bool insists; /* they have asked for that again, after the grace period */
};

/* Keeps the signals pending until signals_open(). Returns the mask that a child should restore. */
sigset_t signals_hold(void);

/* Blocks the signals in this thread, so call it before any other thread starts. */
int signals_open(struct signals *s, struct error *err);

/* Reads the pending signals. It reaps @child if that has ended, and passes on those meant for it.
 */
struct signal_requests signals_read(struct signals *s, struct child *child);

/* Returns whether the command has had @periods grace periods, of a second each, in which to end. */
bool signals_grace_is_over(const struct signals *s, int periods);
