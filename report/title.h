/* A title opens a report: it says what was recorded, and for how long. */
#pragma once

#include <stdio.h>

#include "read/file/recording.h"

struct title {
	char *text;	       /* NULL before the first recording */
	struct gap_list spans; /* of the recordings, on the wall clock */
	uint64_t elapsed_ns;   /* that any of them covers */
};

/* Adds @r, which is one of @files recordings. */
void title_add(struct title *t, const struct recording *r, size_t files);
void title_print(FILE *out, const struct title *t);
void title_free(struct title *t);
