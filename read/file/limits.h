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
	uint64_t file_bytes; /* that have been found sound; the caller adds to it */
	uint64_t used[LIMITS];
	char passed[160]; /* the first that was, in words; or empty */
};

/* They are lifted if the environment says so. */
void limits_init(struct limits *l);

/* These return false once the file has passed this limit or any other. */
bool limits_allow(struct limits *l, enum limit limit, uint64_t total);
bool limits_charge(struct limits *l, enum limit limit, uint64_t more);

/* For the format's own limits. If they are lifted, the caller skips the chunk as damage. */
void limits_refuse(struct limits *l, const char *what, uint64_t most);

static inline bool limits_hold(const struct limits *l)
{
	return !*l->passed;
}

/* Fails if one was passed. */
int limits_check(const struct limits *l, const char *name, struct error *err);
