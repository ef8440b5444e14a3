/* The standard suite, which measures the figures in docs/performance.md. */
#pragma once

#include "perf-bench/results.h"

/* Runs the parts that the list @parts names, or all of them if it is NULL. */
int suite_run(const struct workdir *workdir, const char *parts, struct results *results,
	      struct error *err);
