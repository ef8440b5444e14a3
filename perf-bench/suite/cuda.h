#pragma once

#include "perf-bench/suite/part.h"

/* Measures umrec's CUDA library through the tests' double of CUPTI, which only a build tree has. */
int cuda_measure(struct suite *s);
