/*
 * Replays allocator calls, forks and exits, to know which blocks are live in each process. It is
 * fed in time order, and refers to no recording, so it can outlast the part that fed it.
 */
#pragma once

#include "base/intern.h"
#include "read/passes/objects/extents.h"

struct process_blocks {
	struct extents *layers[LAYERS];
	bool is_uncertain; /* some of its records are missing; a child inherits this */
};

/* Set @page_bytes and zero the rest. */
struct live_blocks {
	uint64_t page_bytes;
	struct map processes;	  /* by pid */
	struct map stacks;	  /* by tid: the object that is the thread's stack */
	struct intern_pool calls; /* for live_blocks_take() */
};

/* Returns the blocks of a process. They stay in place until it is forgotten, execs or is reborn. */
struct process_blocks *live_blocks_of(struct live_blocks *b, uint32_t pid);

/* Returns the bytes that the call @r allocated or freed. For a mapping those are whole pages. */
uint64_t live_blocks_size(const struct live_blocks *b, const struct client_record *r);

/* Makes @object live, in place of what it overlaps. @call is the kind of call that allocated it. */
void live_blocks_add(struct live_blocks *b, uint32_t pid, uint32_t tid, uint64_t call,
		     const struct object *object);

/* Replays the free @r. Returns whether a live block began there, and if so sets @freed to it. */
bool live_blocks_remove(struct live_blocks *b, const struct client_record *r, struct object *freed);

/* Replays a fork, an exec or a thread's exit. The caller tells when a whole process has ended. */
void live_blocks_take_sideband(struct live_blocks *b, const struct sideband *s, bool is_carried);
void live_blocks_forget(struct live_blocks *b, uint32_t pid);

/* Replays any item with the functions above, and keeps each block's call for the function below. */
void live_blocks_take(struct live_blocks *b, const struct item *item);

/* Fills in @r from the call that live_blocks_take() kept for the object with this @serial. */
void live_blocks_recall(uint64_t serial, struct client_record *r);

void live_blocks_free(struct live_blocks *b);
