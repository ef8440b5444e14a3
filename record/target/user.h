/* The processes of one user, for -u. */
#pragma once

#include <sys/types.h>

#include "base/message.h"

/* Reads a user's name or number. */
int user_parse(const char *text, uid_t *uid, struct error *err);

enum user_process {
	PROCESS_OF_ANOTHER, /* or the recorder itself, or one that has ended */
	PROCESS_OF_USER,
	PROCESS_PROTECTED, /* the user's, but it has raised privileges or forbids tracing */
};

enum user_process user_classify(uid_t uid, int pid);
