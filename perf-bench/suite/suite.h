/* The standard suite: the workloads that umrec's targets are stated for, and those targets. */
#pragma once

#include "perf-bench/results.h"

/* @parts is a list of their names, or NULL for all of them. */
int suite_run(const struct workdir *workdir, const char *parts, struct results *results,
	      struct error *err);
