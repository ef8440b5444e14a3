/*
 * The finisher is the thread that does the output's slow work, so that the main loop never waits
 * for it. It makes a part whole, starts the next with what that needs to be read alone, stores
 * names, and gives files their final names. It does one job at a time.
 */
#pragma once

#include <semaphore.h>

#include "read/passes/carry.h"
#include "record/output/parts.h"
#include "symbols/symbolizer.h"

enum finisher_job {
	JOB_NONE,
	JOB_BEGIN,	  /* adds what /proc says of running targets to the first part */
	JOB_RESOLVE_HITS, /* turns the hits from before @settled_at into offsets in files */
	JOB_PREPARE_CUT,  /* notes which mappings are gone, so that they are not carried */
	JOB_FINISH_CUT,	  /* finishes parts->closing; a failure is left in @parts */
	JOB_FINISH_LAST,  /* finishes parts->current */
};

/* All zeros is a finisher that was never opened. */
struct finisher {
	struct parts *parts;
	struct capture *capture;
	struct code_map *code; /* NULL if no names are stored and there are no parts */
	pthread_t thread;
	sem_t wake;
	/* The main thread sets this: all mappings made before it are noted. On CLOCK_MONOTONIC. */
	uint64_t settled_at;

	_Atomic enum finisher_job job; /* the main thread sets it, and the finisher clears it */
	atomic_bool waits_for_output;  /* for the main thread to read */
	atomic_bool skips_names;       /* the main thread sets it; only the last part heeds it */

	/* These are the finisher's own, and last from cut to cut. */
	struct carry *carry;
	struct hit_set carried_hits;
	struct intern_pool pool;
	struct symbolizer *symbolizer;
	int result; /* of the last job, with its cause in @error */
	struct error error;
};

/* The finisher borrows its arguments. It writes the capture's notify_fd after each job. */
int finisher_open(struct finisher *f, struct parts *parts, struct capture *capture,
		  struct code_map *code, struct error *err);

/* These two need a finisher that is not busy. */
void finisher_start(struct finisher *f, enum finisher_job job);
void finisher_close(struct finisher *f);

static inline bool finisher_is_busy(const struct finisher *f)
{
	return f->job != JOB_NONE;
}
