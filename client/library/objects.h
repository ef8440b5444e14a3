/* Samplers use these functions to reach the process's named objects. Any thread may call them. */
#pragma once

#include "client/include/umrec.h"

/* While one is watching, objects that end are remembered for the samples that it has not read. */
struct watcher {
	struct watcher *next;
	uint64_t read_until;
};

void objects_watch(struct watcher *w);
void objects_unwatch(struct watcher *w);

/* @w has charged every sample from before @time. */
void objects_advance(struct watcher *w, uint64_t time);

/* Counts @sample for the object that held its address at its time, and fills that in. */
void objects_charge(struct umrec_sample *sample);
