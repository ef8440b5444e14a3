/*
 * Which code each process has had mapped lately, and when. A sample is unwound some time after it
 * was taken, and must meet the code of that moment, whatever has been loaded or run since.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "record/plan/clock.h"
#include "ringbuf/perf_ring.h"
#include "symbols/space.h"

/* A file of code. It lasts as long as the programs do. */
struct mapped_code {
	struct mapped_file file; /* first, so that a mapping leads to the rest */
	uint64_t seen_realtime_ns;
	unsigned int
		rewrites; /* how often a file without a build id had been rewritten before this */
	_Atomic uint64_t key; /* by which the BPF program knows the file; 0 until it has told */
};

struct programs;

/*
 * A view of one CPU's side-band ring. An unwinder reads ahead of that CPU's reader through it,
 * since a mapping that was made on one CPU is used on another at once.
 */
struct sideband_feed {
	struct programs *programs; /* NULL if no stacks are unwound */
	pthread_mutex_t lock;
	struct perf_ring ring; /* a copy with its own position; never released */
	uint64_t last_time;
};

struct programs {
	const struct record_clock *clock;
	const struct sample_layout *layout; /* of the side-band */
	ARRAY(struct sideband_feed *) feeds;

	/* Side-band records may have been lost between these times. Both are 0 if none ever were.
	 */
	_Atomic uint64_t lost_from, lost_until;

	pthread_mutex_t pending_lock;
	ARRAY(struct change) pending;

	pthread_rwlock_t lock; /* for the rest */
	struct map by_pid, files, rewrites;
	uint64_t pruned_at;
};

void programs_init(struct programs *p, const struct record_clock *clock,
		   const struct sample_layout *layout);
void programs_fini(struct programs *p);

/* Notes a mapping that /proc showed at @time. Any thread may call it. */
void programs_note_snapshot(struct programs *p, const struct sideband *record, uint64_t time);

/* Takes in all that has happened until now, on any CPU. No sample from before @done_until waits. */
void programs_update(struct programs *p, uint64_t done_until);

/* Returns the address space of @pid at @time, or NULL. Hold p->lock for reading while using it. */
const struct space *programs_find(const struct programs *p, uint32_t pid, uint64_t time);

/* Returns whether the program of @space, from programs_find(), may be within its exec at @time. */
bool programs_is_starting(const struct space *space, uint64_t time);

/* Call it before any unwinder starts. */
void sideband_feed_init(struct sideband_feed *f, struct programs *p);

/* Follows @ring, which has just been mapped; or with NULL, lets go before it is unmapped. */
void sideband_feed_attach(struct sideband_feed *f, const struct perf_ring *ring);

/* Notes the ring's new records. The reader calls it before it releases any of them. */
void sideband_feed_catch_up(struct sideband_feed *f, void *scratch);
