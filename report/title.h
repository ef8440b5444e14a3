/* A title opens a report: it says what was recorded, and for how long. */
#pragma once

#include <stdio.h>

#include "read/file/recording.h"

struct title {
	char *text;	       /* NULL before the first recording */
	struct gap_list spans; /* of the recordings, on the wall clock */
	uint64_t elapsed_ns;   /* that any of them covers */
};

/* Returns whether @r is of a command that umrec started, and not of a target like that of -p. */
bool title_is_command(const struct recording *r);

/* Returns what @r is a recording of, or NULL. With -p or -a, a command only sets the duration. */
const char *title_of(const struct recording *r);

/* Adds @r, which is one of @files recordings. */
void title_add(struct title *t, const struct recording *r, size_t files);
void title_print(FILE *out, const struct title *t);
void title_free(struct title *t);
