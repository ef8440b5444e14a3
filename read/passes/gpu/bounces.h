/* This pass finds the ranges of managed memory that go back and forth between processors. */
#pragma once

#include "base/alloc.h"
#include "format/client.h"

/* A page bounces once it has moved this often, and at least twice to where it had been. */
#define BOUNCE_MOVES 4

enum move_reason {
	MOVE_ACCESS, /* a fault, what the driver sent along, or its access counters */
	MOVE_PREFETCH,
	MOVE_EVICTION,
	MOVE_THRASHING, /* no move, but the driver's word that processors contend for the range */
};

struct move {
	uint64_t serial;    /* of the allocation, or 0 */
	const char *object; /* or NULL */
	uint64_t time, address, bytes;
	uint32_t pid, from, to;
	uint16_t first_page, last_page; /* within its block; moves_add() sets them */
	enum move_reason reason;
	const char *code; /* the kernel, or the place on the CPU; interned, or NULL */
	bool for_read;	  /* its fault was a read */
	bool contended;	  /* it took the pages from a GPU while a kernel ran */
};

struct moves {
	struct move *items;
	size_t len, cap;
};

/* A side holds the bytes that one piece of code drew to one processor. */
struct bounce_side {
	uint32_t processor;
	enum move_reason reason;
	const char *code;
	uint64_t bytes;
};

enum remedy {
	REMEDY_PREFETCH,
	REMEDY_READ_MOSTLY,
	REMEDY_PREFERRED_LOCATION,
	REMEDY_SMALLER_PIECES,
	REMEDY_FEWER_PREFETCHES,
	REMEDIES,
};

struct bounce {
	const char *file, *object; /* the second may be NULL */
	uint32_t pid;
	uint64_t start, end;
	uint64_t moves;			 /* of its busiest page */
	uint64_t bytes;			 /* that moved, in all */
	ARRAY(struct bounce_side) sides; /* most bytes first */
	enum remedy remedy;
};

struct bounces {
	struct bounce *items;
	size_t len, cap;
};

/* Adds @move, in parts if it spans blocks. */
void moves_add(struct moves *moves, struct move move);

/* Adds the bouncing ranges of the recording named @file to @found, and reorders @moves. */
void bounces_find(struct bounces *found, struct moves *moves, const char *file);

/* Sorts the ranges by the bytes that moved, the most first. */
void bounces_rank(struct bounces *bounces);
void bounces_free(struct bounces *bounces);

/* A remedy's name is a word for programs, and its advice is a sentence for people. */
extern const struct remedy_text {
	const char *name, *advice;
} remedies[REMEDIES];

const char *move_reason_name(enum move_reason reason);
