/* The parts of the suite that read recordings: the speed of reports and exports, and latencies. */
#pragma once

#include "perf-bench/suite/part.h"

/* Times report and stats beside perf's, on the same workload; then on ten times as much. */
int reading_measure_speed(struct suite *s);

/* Times the exports of 2 million faults, each with its completion. */
int reading_measure_export(struct suite *s);

/* Compares fault latencies with the reader on the faulting CPU and on another. */
int reading_measure_latency(struct suite *s);
