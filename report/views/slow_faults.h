/* Writes the histogram of latencies and the slowest faults, for `umrec report --faults`. */
#pragma once

#include "base/json.h"
#include "report/findings/slowest.h"

void slow_faults_print(FILE *out, const struct slowest *s);

/* Writes the members "histogram" and "slowest". */
void slow_faults_put(struct json *j, const struct slowest *s);
