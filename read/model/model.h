/*
 * The threads, processes and address spaces of a recording, through time. It is built from the
 * side-band alone and, unless it is live, never changes, so any number of threads may ask it about
 * any moment.
 */
#pragma once

#include "base/intern.h"
#include "read/file/recording.h"
#include "symbols/space.h"

/* One program in one process: a fork, an exec or the reuse of a pid starts another. */
struct program {
	uint32_t pid;
	uint64_t born; /* when the process was forked; 0 if before its first part */
	uint64_t from,
		until; /* while it ran; the second is UINT64_MAX if it outlasted the recording */
	uint64_t other_threads; /* seen to start, and not yet to end */
	bool main_thread_ended;
	const char *name; /* or NULL */
	struct space space;
};

/* Who a thread was at some moment, and for how long that holds. Zero it before first use. */
struct identity {
	uint32_t pid, tid;
	uint64_t from, until;
	const char *comm;	       /* NULL if unknown; interned */
	const struct program *program; /* NULL if unknown */
};

struct model;

/* Names are kept in @pool, and so outlast the model. */
struct model *model_build(struct recording *r, struct intern_pool *pool);

/* Follows a live recording to its horizon. Identities, programs and mappings stay valid. */
void model_extend(struct model *m, const struct recording *r);
void model_free(struct model *m);

/* Returns whether a live model has grown enough for model_forget() to be worth its time. */
bool model_has_grown(const struct model *m);

/*
 * Frees the threads and programs that ended before @before, and the mappings that were replaced by
 * then, unless a child still has them. Each pid of which nothing is left is added to @pids. No
 * identity, program or mapping that was found earlier may be used afterwards.
 */
void model_forget(struct model *m, uint64_t before, struct map *pids);

/* Returns how often model_forget() has been called. */
uint64_t model_epoch(const struct model *m);

/* Returns when any process first had @file mapped, or 0 if that was before the recording. */
uint64_t model_first_mapped(const struct model *m, const struct mapped_file *file);

/* Returns the pid that the thread belonged to at @time, or 0 unless it was seen to start. */
uint32_t model_process_of(const struct model *m, uint32_t tid, uint64_t time);

void model_search(const struct model *m, uint32_t pid, uint32_t tid, uint64_t time,
		  struct identity *who);

/* Brings @who up to date, which costs nothing while it still holds. */
static inline void model_identify(const struct model *m, uint32_t pid, uint32_t tid, uint64_t time,
				  struct identity *who)
{
	if (who->tid != tid || who->pid != pid || time < who->from || time >= who->until)
		model_search(m, pid, tid, time, who);
}

static inline const struct space *identity_space(const struct identity *who)
{
	return who->program ? &who->program->space : NULL;
}

/* Returns the name of the thread's program, or else its own name, which may be NULL. */
static inline const char *identity_program(const struct identity *who)
{
	return who->program && who->program->name ? who->program->name : who->comm;
}
