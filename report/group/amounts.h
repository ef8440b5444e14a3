/* The sums of what faults moved, and of where their time went. */
#pragma once

#include "read/sample/cause.h"

struct amounts {
	uint64_t sums[AMOUNTS];
	uint8_t known, unknown; /* a bit for each amount that some fault has, and that some lacks */
};

void amounts_add(struct amounts *a, const struct explanation *why);
void amounts_merge(struct amounts *to, const struct amounts *from);

/* Returns the sum over the faults that have the amount, or UNKNOWN if none has. @a may be NULL. */
uint64_t amounts_get(const struct amounts *a, enum fault_amount which);

/* Returns whether some of the faults lack the amount, so that the sum is a lower bound. */
static inline bool amounts_are_partial(const struct amounts *a, enum fault_amount which)
{
	return a && a->unknown >> which & 1;
}
