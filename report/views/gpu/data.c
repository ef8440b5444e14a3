/* Writes `umrec report --gpu` as JSON or CSV. Both get their rows from the same table of fields. */
#include "report/views/fields.h"
#include "report/views/gpu/code.h"
#include "report/views/gpu/print.h"

#define SCHEMA_VERSION 1

static const char *const table_names[GPU_TABLES] = {
	[GPU_KERNELS] = "kernels", [GPU_COPIES] = "copies",	[GPU_CALLS] = "calls",
	[GPU_WAITS] = "waits",	   [GPU_RANGES] = "ranges",	[GPU_LAUNCHES] = "launches",
	[GPU_MEMORY] = "memory",   [GPU_IDLE_CPU] = "idle_cpu",
};

/* A field that a table lacks is absent from JSON, and empty in CSV. */
#define COUNT_IN(has, name, value) COUNT_IF((has) || is_csv, name, (has) ? (value) : UNKNOWN)

static void put_row(struct fields *f, enum gpu_table table, const struct gpu_row *row)
{
	bool is_csv = f->as != AS_JSON, copies = table == GPU_COPIES, memory = table == GPU_MEMORY;
	bool has_spread = !memory && table != GPU_IDLE_CPU;
	double rate =
		row->time_ns ? (double)row->bytes * NS_PER_S / (double)row->time_ns : INFINITY;
	char *callers = is_csv ? cpu_stack_describe(row->stack) : NULL;
	const struct row_field fields[] = {
		{ "table", FIELD_WORD, is_csv, .text = table_names[table] },
		TEXT_IF(true, "name", row->name),
		TEXT_IF(is_csv || row->activity, "activity", row->activity),
		COUNT_IF(true, "count", row->count),
		COUNT_IN(!memory, "time_ns", row->time_ns),
		COUNT_IN(has_spread, "min_ns", row->min_ns),
		COUNT_IN(has_spread, "max_ns", row->max_ns),
		COUNT_IN(table == GPU_KERNELS, "in_graphs", row->in_graphs),
		COUNT_IN(table == GPU_CALLS, "failed", row->failed),
		COUNT_IN(copies || memory, "bytes", row->bytes),
		COUNT_IN(copies, "pageable_bytes", row->pageable_bytes),
		COUNT_IN(copies, "bytes_per_s", rate < 1e19 ? (uint64_t)rate : UNKNOWN),
		COUNT_IN(memory, "peak_bytes", row->peak_bytes),
		TEXT_IF(is_csv || row->stack, "code", is_csv ? callers : row->stack->code),
	};

	fields_begin(f);
	fields_put(f, fields, ARRAY_LEN(fields));
	if (!is_csv && row->stack)
		json_put_cpu_stack(&f->json, row->stack);
	fields_end(f);
	free(callers);
}

static void put_rows(struct fields *f, enum gpu_table table, const struct gpu_rows *rows,
		     size_t top)
{
	for (size_t i = 0; i < rows->len && (!top || i < top); i++)
		put_row(f, table, rows->items[i]);
}

void gpu_print_csv(FILE *out, const struct gpu_query *q, size_t top)
{
	put_row(&(struct fields){ AS_HEADING, { out } }, GPU_KERNELS, &(struct gpu_row){ 0 });
	for (int table = 0; table < GPU_TABLES; table++)
		put_rows(&(struct fields){ AS_CSV, { out } }, table, &q->gpu.tables[table], top);
}

static void put_table(struct fields *f, const char *key, enum gpu_table table,
		      const struct gpu_rows *rows, size_t top)
{
	json_begin_array(&f->json, key);
	put_rows(f, table, rows, top);
	json_end_array(&f->json);
}

static void put_place(struct json *j, const struct gpu_device *d)
{
	json_string(j, "file", d->file);
	json_count(j, "pid", d->pid);
	json_count(j, "device", d->device);
}

static void put_devices(struct json *j, const struct gpu_summary *s)
{
	json_begin_array(j, "devices");
	array_for_each (each, &s->devices) {
		const struct gpu_device *d = *each;

		json_begin_object(j, NULL);
		put_place(j, d);
		json_string(j, "comm", d->comm);
		json_string(j, "name", d->name);
		json_count(j, "busy_ns", d->busy_ns);
		json_count(j, "idle_ns", d->idle_ns);
		json_count(j, "gaps", d->gaps);
		if (s->most_gaps)
			json_count(j, "idle_in_calls_ns", d->idle_in_calls_ns);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_gap(struct fields *f, const struct gpu_gap *gap, size_t top)
{
	struct json *j = &f->json;

	json_begin_object(j, NULL);
	put_place(j, gap->device);
	json_count(j, "start_ns", gap->offset_ns);
	json_count(j, "time_ns", gap->end - gap->start);
	json_string(j, "after", gap->after);
	json_string(j, "before", gap->before);
	json_count(j, "tid", gap->tid);
	json_string(j, "code", gap->stack ? gap->stack->code : NULL);
	json_count(j, "in_calls_ns", gap->in_calls_ns);
	put_table(f, "cpu", GPU_IDLE_CPU, &gap->cpu, top);
	json_end_object(j);
}

void gpu_put_overview(struct fields *f, const struct gpu_summary *s, size_t top)
{
	json_begin_object(&f->json, "gpu");
	put_devices(&f->json, s);
	for (int table = 0; table <= GPU_CALLS; table++)
		put_table(f, table_names[table], table, &s->tables[table], top);
	json_end_object(&f->json);
}

void gpu_print_json(FILE *out, const struct gpu_query *q, size_t top)
{
	struct fields f = { AS_JSON, { out } };
	struct json *j = &f.json;

	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", q->complete);
	put_devices(j, &q->gpu);
	for (int table = 0; table < GPU_TABLES; table++)
		put_table(&f, table_names[table], table, &q->gpu.tables[table], top);
	json_begin_array(j, "idle");
	array_for_each (gap, &q->gpu.gaps)
		put_gap(&f, gap, top);
	json_end_array(j);
	json_begin_array(j, "notes");
	array_for_each (note, &q->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
}
