/*
 * What is known about each page of each living process, and which processes share pages since a
 * fork. It takes four bytes for each small page, up to a limit.
 */
#pragma once

#include "read/model/model.h"
#include "read/sample/cause.h"

#define MAX_HISTORY_BYTES (64 * MIB)

/* A page's state has these flags. Above them is the number of forks before its last fault. */
enum page_flag {
	PAGE_SEEN = 1,	    /* the process has faulted on it */
	PAGE_ANONYMOUS = 2, /* it has been anonymous memory */
	PAGE_WRITTEN = 4,   /* its last fault left it private and writable */
	PAGE_ZERO = 8,	    /* its last fault mapped the zero page */
	PAGE_REPEATED = 16, /* it has been found gone at least once */
};

#define PAGE_FLAG_BITS 5

/* The memory of one program. */
struct memory {
	const struct program *program;
	uint64_t born, from; /* of the program, which outlast its model */
	struct map regions;  /* by address, in units of 2 MiB */
	bool has_swapped;

	/* A fork's number counts from 1 among those of its parent. */
	uint32_t forks, last_sharing_fork;
	struct fork_point last_sharing;
	ARRAY(struct memory *) children; /* that still run its program, oldest first */

	struct fork_point birth; /* zeros unless it was seen to be forked */
	struct memory *parent;	 /* NULL once that has ended */
	uint32_t number, forking_tid;
};

/* Set @page_shift and zero the rest. */
struct history {
	unsigned int page_shift;
	struct map memories; /* by pid */
	struct memory *last;
	size_t bytes;
};

/* Returns the memory of @program. Any earlier program of that pid is forgotten. */
struct memory *history_memory(struct history *h, const struct program *program);
void history_fork(struct history *h, const struct program *parent, const struct program *child,
		  uint32_t forking_tid);

/* Forgets the program of @pid if it has ended by @time. */
void history_expire(struct history *h, uint32_t pid, uint64_t time);
void history_free(struct history *h);

/* Forgets the programs that have ended. Their model may then be freed. */
void history_suspend(struct history *h);

/* Goes on with @model, which is of the next part of the recording. That part begins at @start. */
void history_resume(struct history *h, const struct model *model, uint64_t start);

/*
 * A vfork looks like a fork, but shares no pages for copying. Call this for each fault, which may
 * prove a fork real: the forking thread runs on, or the child faults on a page that is mapped.
 */
void history_confirm_forks(struct memory *m, uint32_t tid, bool was_mapped);

/* Returns the state of the page at @address, which is 0 if nothing is known. */
uint32_t history_page(const struct history *h, const struct memory *m, uint64_t address);
bool history_has_region(const struct memory *m, uint64_t address);

/* Sets the flags of the page of @bytes at @address. Returns false if the history is full. */
bool history_set_page(struct history *h, struct memory *m, uint64_t address, uint64_t bytes,
		      unsigned int flags);

/* Forgets the pages of files from @start up to @end, because another file has been mapped there. */
void history_forget_files(struct history *h, uint32_t pid, uint64_t start, uint64_t end);

enum sharing {
	SHARING_NONE,  /* no fork has come since the page's last fault */
	SHARING_ENDED, /* every other process has ended or has its own copy, so no copy is needed */
	SHARING_LASTS,
	SHARING_UNKNOWN, /* too many processes have their own copy to ask them all */
};

/* Says whether a mapped page in @state is shared since a fork, and sets @fork to that fork. */
enum sharing history_sharing(const struct history *h, const struct memory *m, uint64_t address,
			     uint32_t state, struct fork_point *fork);
