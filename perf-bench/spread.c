#include "perf-bench/spread.h"

#include <math.h>

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

struct spread spread_of(const struct series *series)
{
	struct spread spread = { NAN, NAN, NAN };
	size_t n = series->len;
	double *sorted;

	array_for_each (value, series) {
		if (isnan(*value))
			return spread;
	}
	if (!n)
		return spread;
	sorted = xmemdup(series->items, n * sizeof(*sorted));
	qsort(sorted, n, sizeof(*sorted), compare_values);
	spread = (struct spread){ (sorted[(n - 1) / 2] + sorted[n / 2]) / 2, sorted[0],
				  sorted[n - 1] };
	free(sorted);
	return spread;
}

void spread_print_json(struct json *j, const char *key, struct spread spread)
{
	json_begin_object(j, key);
	json_double(j, "median", spread.median);
	json_double(j, "min", spread.min);
	json_double(j, "max", spread.max);
	json_end_object(j);
}
