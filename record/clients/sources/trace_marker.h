/*
 * Catches what programs write to tracefs's trace_marker, in a private instance. perf cannot: its
 * ftrace:print event does not see them. The machine's own trace is left alone.
 */
#pragma once

#include "base/buffer.h"
#include "events/syntax/tracefs.h"

/* All zeros is one that is not in use. */
struct trace_marker {
	struct tracefs fs;
	char *name, *path; /* of the instance */
	int pipe_fd;
	bool redirects; /* the command gets the instance's file in place of the usual one */
	struct buffer unread;
	size_t taken;
};

/* Without a command it needs Linux 6.17, and gets every program's markers. Close it either way. */
int trace_marker_open(struct trace_marker *t, bool has_command, struct error *err);

/* For the forked command: gives it a mount namespace of its own. Returns 0 or an errno. */
int trace_marker_redirect(const struct trace_marker *t);

struct traced_line {
	uint32_t tid;
	uint64_t raw_time; /* CLOCK_MONOTONIC_RAW */
	char *text;	   /* valid until the next call; NULL for a report of loss */
	uint64_t lost;
};

/* False when nothing more waits. One thread calls it. */
bool trace_marker_next(struct trace_marker *t, struct traced_line *line);

/* Removes the instance. */
void trace_marker_close(struct trace_marker *t);
