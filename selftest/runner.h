/* Runs this umrec as a user would, in a scratch directory, and keeps what each command printed. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"
#include "selftest/value.h"

struct reply {
	char *words;
	int status;	     /* as a shell gives it, or -1 if the command did not end by itself */
	struct value *value; /* of its standard output; NULL if that was no JSON */
	char *last_words;    /* of its standard error */
};

struct runner {
	char *dir, *umrec;
	char *program; /* the umrec that is recorded */
	ARRAY(struct reply *) replies;
	struct buffer transcript; /* every command, with its status and its messages */
};

/* Returns 0, or a negative errno if there can be no directory under @parent. */
int runner_open(struct runner *r, const char *parent);

/* Removes the directory. */
void runner_close(struct runner *r);

/*
 * Runs `umrec @words`, which are split at spaces, and in which "umrec" is the program to record. At
 * @deadline on CLOCK_MONOTONIC, or after Ctrl-C, the command is killed with all that it started.
 * Equal words are run only once, so checks can share a recording. The runner owns the reply.
 */
const struct reply *runner_run(struct runner *r, const char *words, uint64_t deadline);
