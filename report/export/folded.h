/* Folded stacks, one line each, for flame graph tools. */
#pragma once

#include <stdio.h>

#include "report/analysis.h"
#include "report/samples/filter.h"

/* Lines read "thread;root;...;leaf samples". If several events have samples, the event comes first.
 */
void export_folded(FILE *out, const struct analysis *a, const struct filter *filter);
