/*
 * The code map knows which code each process has had mapped, so that sampled addresses can be named
 * without reading the recording back. It knows no times: an address is added to every file that was
 * ever there. Names are stored by file and offset, so a spare one does no harm.
 */
#pragma once

#include <pthread.h>

#include "format/symbols.h"
#include "record/names/hit_set.h"

struct code_file {
	struct hit_code code;
	uint32_t pid; /* the first to map it */
	int held_fd;  /* keeps it reachable from another namespace, or -1 */
};

struct code_map {
	pthread_mutex_t lock; /* taken for executable mappings and forks, never for a sample */
	int notify_fd;	      /* an eventfd, written when there is a new file; or -1 */
	uint64_t to_realtime; /* added to a record's time */
	ARRAY(struct code_file *) files;
	struct map files_by_identity, processes;
	size_t entries;

	/* Only the main thread uses these. */
	size_t examined, spare_descriptors;
};

void code_map_init(struct code_map *map, uint64_t to_realtime, size_t spare_descriptors);
void code_map_fini(struct code_map *map);

/* Any thread may call this, with any side-band record. */
void code_map_note(struct code_map *map, const struct sideband *record, uint64_t time);

/* Takes hold of new files that are in other namespaces, while their processes still exist. */
void code_map_hold_files(struct code_map *map);

/* Adds each hit to the offsets of its files. */
void code_map_charge(struct code_map *map, const struct hit_set *set);

/* Copies out file @index, and hands its offsets to the caller to free. False past the last file. */
bool code_map_take(struct code_map *map, size_t index, struct hit_code *code);

/* Forgets the processes that had already ended at the last call. */
void code_map_prune(struct code_map *map);
