/* The closing lines of `umrec record`: what was recorded, and each problem with its remedy. */
#pragma once

#include "record/clients/clients.h"
#include "record/output/parts.h"
#include "record/target/child.h"

/* The outcome of a recording that succeeded. What it points to belongs to the session. */
struct summary {
	const struct record_options *options;
	const struct setup *setup;
	const struct child *child;
	const struct parts *parts;
	const char *limit;	     /* the limit that ended the recording, or NULL */
	const struct code_map *code; /* NULL if no names were stored */
	int signal;	  /* one that ended only the recording, and not the command; or 0 */
	bool ended_early; /* by a limit or a signal */
	struct capture_totals totals;
	struct client_totals clients;
};

void summary_print(const struct summary *s);

/* Returns whether any record was lost or is unaccounted for, or any event was multiplexed. */
bool summary_has_loss(const struct summary *s);
