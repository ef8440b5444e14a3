/* Counters over time: for each step of the axis, the least, the greatest and the last value. */
#pragma once

#include "export/html/axis.h"
#include "export/html/page.h"

#define MAX_GAUGES 12

struct gauge;

/* Set @axis and zero the rest. */
struct gauges {
	const struct axis *axis;
	ARRAY(struct gauge *) shown; /* the first MAX_GAUGES counters to appear */
	uint64_t left_out;	     /* values of the others, and those that are not finite */
};

/* Values must come in time order. A value from before the axis is where its counter starts. */
void gauges_add(struct gauges *g, uint32_t pid, const char *name, uint64_t time, double value);
void gauges_put(const struct gauges *g, struct page *p, const char *key);
void gauges_free(struct gauges *g);
