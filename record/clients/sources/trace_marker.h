/*
 * The source of what programs write to tracefs's trace_marker, which perf events do not see. It
 * reads a tracefs instance of its own, so the machine's trace is left alone.
 */
#pragma once

#include "base/buffer.h"
#include "events/syntax/tracefs.h"
#include "record/clients/sources/source.h"

/* A zeroed struct is an instance that is not in use. */
struct trace_marker {
	struct tracefs fs;
	char *name, *path;
	int pipe_fd;
	bool redirects; /* The command gets the instance's file in place of the usual one. */
	struct buffer unread;
	size_t taken;
};

/* Without a command this needs Linux 6.17, and gets every program's markers. Always close @t. */
int trace_marker_open(struct trace_marker *t, bool has_command, struct error *err);
void trace_marker_close(struct trace_marker *t);

/* The forked command calls this to get a mount namespace of its own. It returns 0 or an errno. */
int trace_marker_redirect(const struct trace_marker *t);

void trace_marker_source_add(struct sources *sources, struct accounts *accounts,
			     struct trace_marker *t);
