#include "report/group/latencies.h"

#include "base/alloc.h"
#include "base/units.h"

#define MAX_EXACT 512

/* Each power of two has 32 buckets, up to 2^36 ns, which is about a minute. */
#define STEP_BITS 5
#define STEPS (1U << STEP_BITS)
#define BUCKETS (32 * STEPS)
#define MAXIMUM_AT BUCKETS /* a histogram has the exact maximum after its buckets */

static unsigned int bucket_of(uint64_t ns)
{
	unsigned int shift = 63 - __builtin_clzll(ns | STEPS) - STEP_BITS;

	return MIN(shift * STEPS + (ns >> shift), BUCKETS - 1);
}

static uint64_t middle_of(unsigned int bucket)
{
	unsigned int shift = MAX(bucket / STEPS, 1) - 1;

	return ((uint64_t)(bucket - shift * STEPS) << shift) + ((1ULL << shift) >> 1);
}

static const uint64_t *values_of(const struct latencies *l)
{
	return l->count > 1 ? l->data : &l->only;
}

static void count_in(uint64_t *histogram, uint64_t ns)
{
	histogram[bucket_of(ns)]++;
	histogram[MAXIMUM_AT] = MAX(histogram[MAXIMUM_AT], ns);
}

static uint64_t *new_histogram(const struct latencies *exact)
{
	uint64_t *histogram = xcalloc(BUCKETS + 1, sizeof(*histogram));

	for (size_t i = 0; i < exact->count; i++)
		count_in(histogram, values_of(exact)[i]);
	return histogram;
}

/* Replaces the values by their histogram. The caller then raises the count above MAX_EXACT. */
static void make_histogram(struct latencies *l)
{
	struct latencies exact = *l;

	l->data = new_histogram(&exact);
	latencies_free(&exact);
}

void latencies_add(struct latencies *l, uint64_t ns)
{
	if (l->count == 1)
		l->data = xmemdup((uint64_t[2]){ l->only }, 2 * sizeof(*l->data));
	else if (l->count == MAX_EXACT)
		make_histogram(l);
	else if (l->count && l->count < MAX_EXACT && !(l->count & (l->count - 1)))
		l->data = xrealloc(l->data, 2 * l->count, sizeof(*l->data));
	if (!l->count)
		l->only = ns;
	else if (l->count < MAX_EXACT)
		l->data[l->count] = ns;
	else
		count_in(l->data, ns);
	l->count++;
}

void latencies_merge(struct latencies *to, const struct latencies *from)
{
	if (from->count <= MAX_EXACT) {
		for (size_t i = 0; i < from->count; i++)
			latencies_add(to, values_of(from)[i]);
		return;
	}
	if (to->count <= MAX_EXACT)
		make_histogram(to);
	for (size_t i = 0; i < BUCKETS; i++)
		to->data[i] += from->data[i];
	to->data[MAXIMUM_AT] = MAX(to->data[MAXIMUM_AT], from->data[MAXIMUM_AT]);
	to->count += from->count;
}

uint64_t latencies_percentile(const struct latencies *l, unsigned int percent)
{
	uint64_t rank = MAX((l->count * percent + 99) / 100, 1), seen = 0;
	unsigned int bucket = 0;

	if (l->count <= 1)
		return l->count ? l->only : UNKNOWN;
	if (l->count <= MAX_EXACT) {
		qsort(l->data, l->count, sizeof(*l->data), compare_words);
		return l->data[rank - 1];
	}
	if (percent == 100)
		return l->data[MAXIMUM_AT];
	while ((seen += l->data[bucket]) < rank)
		bucket++;
	return middle_of(bucket);
}

void latencies_free(struct latencies *l)
{
	if (l->count > 1)
		free(l->data);
	*l = (struct latencies){ 0 };
}
