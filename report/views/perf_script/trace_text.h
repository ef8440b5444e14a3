/*
 * Prints a tracepoint's data as the kernel would, by running the "print fmt" of its format. That is
 * a small program from the file, and libtraceevent can crash on a bad one, so a child process runs
 * it.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "read/sample/tracepoints.h"

/* Set decoded.r and @same_kernel, and zero the rest. */
struct trace_text {
	struct tracepoints decoded;
	bool same_kernel;	 /* so the kernel's functions can be named */
	struct event_set failed; /* the events whose format ended the child */
	pid_t child;
	int fd;
	struct buffer text;
};

/* Returns the text, which is valid until the next call. If the format fails, it lists the fields.
 */
const char *trace_text_of(struct trace_text *t, const struct item *sample);
void trace_text_free(struct trace_text *t);
