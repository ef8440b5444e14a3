/* `umrec script --format perf`: samples in the layout of `perf script`, which other tools read. */
#pragma once

#include <stdio.h>

#include "read/sample/filter.h"
#include "report/views/perf_script/columns.h"

/* A zeroed struct gives perf's defaults. */
struct perf_script_options {
	struct perf_columns columns;
	bool header, nanoseconds, hides_stacks, hides_inlined, shows_switches;
};

/* @filter is bound to the recording, which may be live. */
void perf_script_print(FILE *out, const struct analysis *a, const struct filter *filter,
		       const struct perf_script_options *options);
