/* Benchmarks one command, or the built-in ones, for each number of readers and each period. */
#pragma once

#include "perf-bench/results.h"
#include "record/plan/setup.h"

struct sweep {
	const struct record_options *options; /* what the flags below mean */
	struct names shared_flags;	      /* for umrec and perf alike */
	struct names own_flags;		      /* for umrec alone */
	struct names threads, periods;	      /* the user's choices; empty for the usual ones */
	char *const *command;		      /* NULL for the built-in workloads */
	bool without_perf;
};

int sweep_run(const struct sweep *sweep, const struct workdir *workdir, struct results *results,
	      struct error *err);
