/* The formats that `umrec export` writes. */
#pragma once

#include <stdio.h>

#include "read/model/analysis.h"
#include "read/sample/filter.h"

struct export_job {
	const struct analysis *analysis;
	const struct filter *filter; /* bound to the recording */
	FILE *out;		     /* the caller looks for its errors, and closes it */
	const char *
		path; /* the path of @out, which is still empty; NULL unless it is a regular file */
	bool causes;  /* folded stacks end with the cause of their faults */
	const struct names *warnings; /* all so far, as message_keep() collects them */
};

typedef int export_fn(const struct export_job *job, struct error *err);

/* Writes perf.data, to a regular file. It has the samples that script shows, with no completions.
 */
export_fn export_perf;

/* Lines read "thread;root;...;leaf samples". With several events, the event comes first. */
export_fn export_folded;

export_fn export_perfetto;

/* Writes a database, which needs a regular file. */
export_fn export_sqlite;

export_fn export_html;
