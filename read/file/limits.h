/*
 * How much a file may make its reader hold and do. Most limits grow with the file, so that a long
 * recording opens and a small one cannot multiply. docs/file-format.md states them all.
 */
#pragma once

#include <stdint.h>

#include "base/message.h"

enum limit {
	LIMIT_EVENTS,
	LIMIT_CPUS,
	LIMIT_ACCOUNTS,
	LIMIT_IDS,
	LIMIT_RECORDS,
	LIMIT_SIDEBAND,
	LIMIT_GAPS,
	LIMIT_CLIENTS,
	LIMIT_COLUMN_BYTES,
	LIMIT_OBJECT_BYTES,
	LIMIT_RAW_BYTES,
	LIMIT_UNPACKED_BYTES,
	LIMIT_OVERLAP_BYTES,
	LIMIT_SEARCHED_BYTES,
	LIMITS,
};

struct limits {
	bool lifted;	     /* the file is trusted */
	uint64_t file_bytes; /* the bytes found sound so far; the caller adds to it */
	uint64_t used[LIMITS];
	char passed[160]; /* describes the first limit that was passed, or is empty */
};

/* UMREC_LIMITS=off in the environment lifts all limits. */
void limits_init(struct limits *l);

/* The first checks a total; the second adds to one. Both return false once any limit is passed. */
bool limits_allow(struct limits *l, enum limit limit, uint64_t total);
bool limits_charge(struct limits *l, enum limit limit, uint64_t more);

/* Notes that one of the format's own limits is passed. If lifted, the chunk counts as damage. */
void limits_refuse(struct limits *l, const char *what, uint64_t most);

static inline bool limits_hold(const struct limits *l)
{
	return !*l->passed;
}

/* Fails, with the remedy, if a limit was passed. */
int limits_check(const struct limits *l, const char *name, struct error *err);
