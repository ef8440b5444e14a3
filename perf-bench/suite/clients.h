/* The parts of the suite that measure umrec's code inside the recorded program. */
#pragma once

#include "perf-bench/suite/part.h"

/* Measures the time that --alloc adds to real programs, and the time that heaptrack adds. */
int clients_measure_alloc(struct suite *s);

/* Measures the time of one marker, outside a recording and in one. */
int clients_measure_markers(struct suite *s);
