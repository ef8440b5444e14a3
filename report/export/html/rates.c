#include "report/export/html/rates.h"

#define MAX_CELLS 200000
#define ALL_BYTES 100000
#define PER_CPU_BYTES 400000

static uint32_t row_of(uint32_t cpu)
{
	return cpu < MAX_CPUS ? cpu + 1 : 0;
}

void rates_add_sample(struct rates *t, unsigned int event, uint32_t cpu, uint32_t column)
{
	cells_add(&t->all, event, 0, column, 1);
	cells_add(&t->per_cpu, event, row_of(cpu), column, 1);
	if (t->per_cpu.sums.len > MAX_CELLS)
		cells_limit(&t->per_cpu, MAX_CELLS);
}

void rates_add_gpu(struct rates *t, enum series series, uint32_t column, uint64_t amount)
{
	cells_add(&t->all, series, 0, column, amount);
}

/* How much of @amount falls before @time, if it is even over the gap. */
static uint64_t part_before(const struct gap *gap, uint64_t amount, uint64_t time)
{
	if (time >= gap->end)
		return amount;
	if (time <= gap->start)
		return 0;
	return (unsigned __int128)amount * (time - gap->start) / MAX(gap->end - gap->start, 1);
}

static void spread(struct cells *c, enum series series, uint32_t row, const struct gap *gap,
		   uint64_t amount, const struct axis *axis, const struct range *times)
{
	uint32_t first = axis_column(axis, gap->start) >> c->shift;
	uint32_t last = axis_column(axis, MAX(gap->start, gap->end)) >> c->shift;
	uint64_t given = gap->start < times->first ? part_before(gap, amount, times->first) : 0;

	for (uint32_t cell = first; cell <= last; cell++) {
		uint64_t end = cell == last
				       ? times->last
				       : axis->start + ((cell + 1) << c->shift) * axis->column_ns;
		uint64_t due = MAX(part_before(gap, amount, end), given);

		cells_add(c, series, row, cell << c->shift, due - given);
		given = due;
	}
}

void rates_add_gaps(struct rates *t, const struct recording *r, const struct filter *filter,
		    const struct axis *axis)
{
	array_for_each (gap, &r->gaps) {
		uint64_t ns = gap->end - MIN(gap->start, gap->end);
		uint32_t row = row_of(gap->cpu);

		if (gap->kind == GAP_SIDEBAND || !filter_takes_cpu(filter, gap->cpu) ||
		    !filter_takes_time(filter, gap->start, gap->end))
			continue;
		if (gap->kind == GAP_SAMPLES) {
			spread(&t->all, SERIES_LOST, 0, gap, gap->lost, axis, &filter->times);
			spread(&t->all, SERIES_PAUSED, 0, gap, ns, axis, &filter->times);
			spread(&t->per_cpu, SERIES_LOST, row, gap, gap->lost, axis, &filter->times);
		}
		spread(&t->per_cpu, gap->kind == GAP_SAMPLES ? SERIES_PAUSED : SERIES_OFFLINE, row,
		       gap, ns, axis, &filter->times);
		cells_limit(&t->per_cpu, MAX_CELLS);
	}
}

void rates_put(struct rates *t, struct page *p, const struct balance *b,
	       const struct filter *filter)
{
	struct buffer cpus = { 0 };

	array_for_each (each, &b->cpus) {
		if (each->cpu->cpu < MAX_CPUS && filter_takes_cpu(filter, each->cpu->cpu)) {
			page_pack(&cpus, each->cpu->cpu);
			page_pack(&cpus, each->cpu->node);
		}
	}
	json_begin_object(&p->json, "rates");
	page_put_bytes(p, "cpus", &cpus);
	cells_put(&t->all, p, "all", ALL_BYTES);
	cells_put(&t->per_cpu, p, "per_cpu", PER_CPU_BYTES);
	json_end_object(&p->json);
	buffer_free(&cpus);
}

void rates_free(struct rates *t)
{
	cells_free(&t->all);
	cells_free(&t->per_cpu);
}
