#include "export/html/rates.h"

#include "export/html/traffic.h"

#define MAX_CELLS 200000
#define ALL_BYTES 200000
#define PER_CPU_BYTES 400000

void rates_add_sample(struct rates *t, unsigned int event, const struct item *sample,
		      uint32_t column, uint64_t weight)
{
	cells_add(&t->all, series_with_cause(event, sample->why.cause), 0, column, weight);
	if (sample->completion.known)
		cells_add(&t->all, series_with_cause(SERIES_COST, sample->why.cause), event, column,
			  sample->completion.latency_ns);
	cells_add(&t->per_cpu, event, axis_cpu_row(sample->cpu), column, weight);
	if (t->per_cpu.sums.len > MAX_CELLS)
		cells_limit(&t->per_cpu, MAX_CELLS);
}

/* How much of @amount falls before @time, if it is even from @during's first to its last. */
static uint64_t part_before(struct range during, uint64_t amount, uint64_t time)
{
	if (time >= during.last)
		return amount;
	if (time <= during.first)
		return 0;
	return (unsigned __int128)amount * (time - during.first) /
	       MAX(during.last - during.first, 1);
}

/* What falls outside @times is left out. */
static void spread(struct cells *c, unsigned int series, uint32_t row, struct range during,
		   uint64_t amount, const struct axis *axis, struct range times)
{
	uint32_t first = axis_column(axis, during.first) >> c->shift;
	uint32_t last = axis_column(axis, during.last) >> c->shift;
	uint64_t given = during.first < times.first ? part_before(during, amount, times.first) : 0;

	for (uint32_t cell = first; cell <= last; cell++) {
		uint64_t end = axis->start + ((cell + 1) << c->shift) * axis->column_ns;
		uint64_t due =
			MAX(part_before(during, amount, cell < last ? end : times.last), given);

		cells_add(c, series, row, cell << c->shift, due - given);
		given = due;
	}
}

void rates_add_gpu(struct rates *t, unsigned int series, const struct axis *axis,
		   const struct client_record *r)
{
	struct range during = { r->time, r->time + MIN(r->um.duration, UINT64_MAX - r->time) };

	if (um_is_fault(&r->um))
		cells_add(&t->all, series, 0, axis_column(axis, r->time), traffic_faults(&r->um));
	else
		spread(&t->all, series, 0, during, r->um.value, axis,
		       (struct range){ 0, UINT64_MAX });
}

void rates_add_gaps(struct rates *t, const struct recording *r, const struct filter *filter,
		    const struct axis *axis)
{
	array_for_each (gap, &r->gaps) {
		struct range during = { gap->start, MAX(gap->start, gap->end) },
			     times = filter->times;
		enum series state = gap->kind == GAP_SAMPLES ? SERIES_LOSSY : SERIES_OFFLINE;
		uint64_t ns = during.last - during.first;
		uint32_t row = axis_cpu_row(gap->cpu);

		if (gap->kind == GAP_SIDEBAND || !filter_takes_cpu(filter, gap->cpu) ||
		    !filter_takes_time(filter, gap->start, gap->end))
			continue;
		if (gap->kind == GAP_SAMPLES) {
			spread(&t->all, SERIES_LOST, 0, during, gap->lost, axis, times);
			spread(&t->all, SERIES_LOSSY, 0, during, ns, axis, times);
			spread(&t->per_cpu, SERIES_LOST, row, during, gap->lost, axis, times);
		}
		spread(&t->per_cpu, state, row, during, ns, axis, times);
		cells_limit(&t->per_cpu, MAX_CELLS);
	}
	array_for_each (span, &r->any_disabled) {
		struct range during = { span->start, MAX(span->start, span->end) };

		if (filter_takes_time(filter, during.first, during.last))
			spread(&t->all, SERIES_OFFLINE, 0, during, during.last - during.first, axis,
			       filter->times);
	}
}

void rates_put(struct rates *t, struct page *p, const struct ledger *l, const struct filter *filter)
{
	struct buffer cpus = { 0 };

	array_for_each (each, &l->cpus) {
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
