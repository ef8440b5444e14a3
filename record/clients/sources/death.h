/* Tells whether a process that is not the recorder's child was killed by a seccomp filter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct death_watch {
	uint32_t pid;
	int pidfd; /* It is negative if none could be spared. */
};

struct death_watch death_watch_begin(uint32_t pid);

/*
 * Ends the watch, and returns whether the process has died of SIGSYS. Before Linux 6.15, that is
 * known only until its parent has waited for it.
 */
bool death_watch_end(struct death_watch *w);
