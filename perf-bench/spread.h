/* The values that one figure had in several runs, and their median and range. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

struct series {
	double *items; /* NAN for a run that could not tell */
	size_t len, cap;
};

/* All three are NAN if there was no run, or if any run could not measure the figure. */
struct spread {
	double median, min, max;
};

struct spread spread_of(const struct series *series);
void spread_print_json(struct json *j, const char *key, struct spread spread);
