/* The suite's parts about what comes after the recording: the speed of reports, and latencies. */
#pragma once

#include "perf-bench/results.h"

/* Times report and stats beside perf's, on the same workload; then on ten times as much. */
int reading_measure_speed(const struct workdir *workdir, struct results *results,
			  struct error *err);

/* Times the exports of 2 million faults, each with its completion. */
int reading_measure_export(const struct workdir *workdir, struct results *results,
			   struct error *err);

/* Compares fault latencies with the reader on the faulting CPU and on another. */
int reading_measure_latency(const struct workdir *workdir, struct results *results,
			    struct error *err);
