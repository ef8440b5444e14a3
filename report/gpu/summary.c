#include "report/gpu/summary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct gpu_row *gpu_rows_find(struct gpu_rows *rows, struct gpu_row key)
{
	const void *identity[] = { key.name, key.activity, key.stack };
	uint64_t hash = XXH3_64bits(identity, sizeof(identity));
	struct gpu_row *row = map_get_ptr(&rows->index, hash);

	if (!row) {
		row = xmemdup(&key, sizeof(key));
		map_put_ptr(&rows->index, hash, row);
		*array_push(rows) = row;
	}
	return row;
}

void gpu_row_count(struct gpu_row *row, uint64_t ns)
{
	row->min_ns = row->count++ ? MIN(row->min_ns, ns) : ns;
	row->max_ns = MAX(row->max_ns, ns);
	row->time_ns += ns;
}

static void free_rows(struct gpu_rows *rows)
{
	map_free_values(&rows->index);
	array_free(rows);
}

static int compare_gaps(const void *one, const void *other)
{
	const struct gpu_gap *a = one, *b = other;
	int order = COMPARE(b->end - b->start, a->end - a->start);

	return order ? order : COMPARE(a->start, b->start);
}

void gpu_summary_prune(struct gpu_summary *s)
{
	array_sort(&s->gaps, compare_gaps);
	while (s->gaps.len > s->most_gaps)
		free_rows(&s->gaps.items[--s->gaps.len].cpu);
}

static int compare_rows(const void *one, const void *other, void *by_bytes)
{
	const struct gpu_row *a = *(struct gpu_row *const *)one,
			     *b = *(struct gpu_row *const *)other;

	if ((*(bool *)by_bytes || a->time_ns == b->time_ns) && a->bytes != b->bytes)
		return COMPARE(b->bytes, a->bytes);
	if (a->time_ns != b->time_ns)
		return COMPARE(b->time_ns, a->time_ns);
	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void rank_rows(struct gpu_rows *rows, bool by_bytes)
{
	if (rows->len)
		qsort_r(rows->items, rows->len, sizeof(struct gpu_row *), compare_rows, &by_bytes);
}

void gpu_summary_rank(struct gpu_summary *s, bool by_bytes)
{
	for (int table = 0; table < GPU_TABLES; table++)
		rank_rows(&s->tables[table], by_bytes);
	gpu_summary_prune(s);
	array_for_each (gap, &s->gaps)
		rank_rows(&gap->cpu, false);
}

void gpu_summary_free(struct gpu_summary *s)
{
	for (int table = 0; table < GPU_TABLES; table++)
		free_rows(&s->tables[table]);
	s->most_gaps = 0;
	gpu_summary_prune(s);
	array_free(&s->gaps);
	array_for_each (device, &s->devices)
		free(*device);
	array_free(&s->devices);
}
