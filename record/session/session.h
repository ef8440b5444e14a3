/* One recording, from the fork of the command to the last chunk, as run by the main thread. */
#pragma once

#include "record/capture/capture.h"
#include "record/clients/clients.h"
#include "record/output/disabled.h"
#include "record/output/rotation.h"
#include "record/plan/setup.h"
#include "record/session/commands.h"
#include "record/session/control.h"
#include "record/target/child.h"

struct session {
	const struct record_options *options;
	struct child child;
	struct setup setup;
	char *path;
	struct part *part; /* the one that is being recorded */
	struct rotation rotation;
	struct sink *own_sink;
	struct capture capture;
	struct request request;
	struct control control;
	struct commands commands;
	struct disabled disabled;
	struct clients *clients;
	struct sink_options sink;
	struct code_map code; /* unused if no names are to be stored */

	int signal_fd;
	int signal;	       /* the first that asked us to stop, or 0 */
	uint64_t signalled_at; /* CLOCK_MONOTONIC */
	unsigned int signals;  /* how many have */
	bool abandoned; /* asked again while the output was stuck; threads are still running */
	bool dismissed; /* the command has been asked to terminate */
	bool stopping;	/* the readers have been told to */

	/* The outcome. */
	int exit_status;
	const char *limit;     /* what ended the recording before its target, or NULL */
	struct error *failure; /* the first that left the present part sound, or NULL */
	struct capture_totals totals;
	struct client_totals client_totals;
};

static inline bool session_stores_names(const struct session *s)
{
	return s->options->name_code && !s->options->no_symbols && !s->options->discard;
}

/*
 * Records until the command or the target ends, or a signal asks. Takes over the process's signals
 * and limits. Sets s->exit_status either way. Close the session even after a failure.
 */
int session_run(struct session *s, const struct record_options *options, struct error *err);

/* After a failure, waits for a command that is still running: it is never killed for our sake. */
void session_close(struct session *s);
