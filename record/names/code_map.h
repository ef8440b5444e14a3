/*
 * The code map knows which code each process has had mapped, so that sampled addresses can be named
 * without reading the recording back. It keeps them by file and offset, so its memory follows the
 * code that ran and not the number of processes. It knows no times: an address is added to every
 * file that was ever there. Names are stored by file and offset too, so a spare one does no harm.
 */
#pragma once

#include "record/names/held_files.h"
#include "record/names/hit_set.h"

struct code_file {
	struct hit_code code;
	struct file_user user;		  /* the first to map it */
	const struct code_file *jit_dump; /* or NULL */
	struct map offsets; /* those that the present part has hit; the finisher's alone */
};

struct code_map {
	struct hit_queue hits;
	pthread_mutex_t lock; /* taken for executable mappings and forks, never for a sample */
	int notify_fd;	      /* an eventfd, written when there is a new file; or -1 */
	uint64_t to_realtime; /* added to a record's time */
	ARRAY(struct code_file *) files;
	struct map files_by_identity, processes;
	size_t entries;
	bool has_too_many_mappings;

	/* Only the main thread uses these. */
	size_t examined;
	struct held_files held;

	/* Only the finisher uses these. */
	size_t offset_count;
	bool has_too_many_offsets;
	uint64_t pruned_at;
};

struct pid_list {
	uint32_t *items;
	size_t len, cap;
};

void code_map_init(struct code_map *map, uint64_t to_realtime, size_t spare_descriptors);
void code_map_fini(struct code_map *map);

/* Any thread may call this, with any side-band record. */
void code_map_note(struct code_map *map, const struct sideband *record, uint64_t time);

/* Takes hold of new files, while their processes still exist. */
void code_map_hold_files(struct code_map *map);

/*
 * Turns the hits that were queued before @until into offsets. Every mapping made before then must
 * have been noted. Hits queued since @cut may belong to the next part, so they also stay in the
 * queue. Both times are on CLOCK_MONOTONIC.
 */
void code_map_resolve(struct code_map *map, uint64_t cut, uint64_t until);

/* Forgets the processes to which no hit that is queued after @resolved_until can refer. */
void code_map_prune(struct code_map *map, uint64_t resolved_until);

/* Copies out file @index, and hands its offsets to the caller to free. False past the last file. */
bool code_map_take(struct code_map *map, size_t index, struct hit_code *code);

/* Returns the processes that are not known to have ended. The caller frees the list. */
struct pid_list code_map_processes(struct code_map *map);

/* Warns of each limit that cost names. No other thread may be using the map. */
void code_map_warn(const struct code_map *map);
