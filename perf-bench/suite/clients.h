/* The suite's parts about code inside the recorded program. */
#pragma once

#include "perf-bench/results.h"

/* The time that --alloc adds to real programs, beside heaptrack's. */
int clients_measure_alloc(const struct workdir *workdir, struct results *results,
			  struct error *err);

/* One marker's time, outside a recording and in one. */
int clients_measure_markers(const struct workdir *workdir, struct results *results,
			    struct error *err);
