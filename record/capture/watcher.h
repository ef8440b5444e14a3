/*
 * A thread that looks after the readers, by looking at their rings from outside.
 *
 * A reader that has nothing to do parks, so that an idle or isolated CPU is left in peace. The
 * watcher wakes it when a record arrives or a CPU comes or goes, and advances its watermark
 * meanwhile.
 *
 * A pinned reader cannot run while a real-time program of higher priority has its CPU. The watcher
 * then moves it to the other CPUs of its node.
 */
#pragma once

#include "record/capture/reader.h"

struct watcher {
	struct reader *readers; /* NULL unless it has started */
	size_t count;
	pthread_t thread;
	int stop_fd;
};

/* Returns whether readers may park. Those of whole CPUs need the watcher to notice hotplug. */
bool watcher_can_follow_cpus(bool cpu_wide);

int watcher_start(struct watcher *w, struct reader *readers, size_t count, struct error *err);

/* Waits until the readers, which have been told to stop, are done. Call it before joining them. */
void watcher_join(struct watcher *w);
