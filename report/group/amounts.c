#include "report/group/amounts.h"

#include "base/units.h"

void amounts_add(struct amounts *a, const struct explanation *why)
{
	for (int i = 0; why->cause && i < AMOUNTS; i++) {
		if (why->amounts[i] == UNKNOWN) {
			a->unknown |= 1 << i;
		} else {
			a->known |= 1 << i;
			a->sums[i] += why->amounts[i];
		}
	}
}

void amounts_merge(struct amounts *to, const struct amounts *from)
{
	for (int i = 0; i < AMOUNTS; i++)
		to->sums[i] += from->sums[i];
	to->known |= from->known;
	to->unknown |= from->unknown;
}

uint64_t amounts_get(const struct amounts *a, enum fault_amount which)
{
	/* That the known part of a sum is 0 says nothing. */
	if (!a || !(a->known >> which & 1) || (!a->sums[which] && amounts_are_partial(a, which)))
		return UNKNOWN;
	return a->sums[which];
}
