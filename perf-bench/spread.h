/* The same figure from several runs. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

struct series {
	double *items; /* NAN for a run that could not tell */
	size_t len, cap;
};

/* All NAN if there is no run, or if any run could not tell. */
struct spread {
	double median, min, max;
};

struct spread spread_of(const struct series *series);
void spread_print_json(struct json *j, const char *key, struct spread spread);
