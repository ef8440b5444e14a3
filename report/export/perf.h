/* perf.data, for `perf report` and `perf script`. */
#pragma once

#include <stdio.h>

#include "report/analysis.h"
#include "report/samples/filter.h"

/* @out must be able to seek. Completions are left out, so perf sees the samples that script shows.
 */
void export_perf(FILE *out, const struct analysis *a, const struct filter *filter);
