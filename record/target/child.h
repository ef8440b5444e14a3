/* The recorded command. It is forked early and held, so it inherits nothing that umrec changes. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/message.h"

struct child {
	int pid; /* 0 without a command */
	const char *name;
	int release_fd, failure_fd;
	bool ended;
	int exit_status; /* as a shell would give it */
	uint64_t minor_faults, major_faults;
};

struct child_options {
	char *const *argv;
	bool quiet_stdout; /* it goes to standard error: the recording needs the real one */
	int (*prepare)(void *context); /* runs just before the exec; returns 0 or an errno */
	void *context;
};

/* Forks a process that waits to run the command. Call before starting any thread. */
int child_fork(struct child *child, const struct child_options *options, struct error *err);

/* Lets the child exec, and waits until it has. On failure it has ended with status 126 or 127. */
int child_release(struct child *child, struct error *err);

/* Returns whether the child has ended. With @block, it waits until it has. */
bool child_reap(struct child *child, bool block);

void child_signal(const struct child *child, int signal);

/* Ends a child that was never released. One that runs is left to run. */
void child_close(struct child *child);
