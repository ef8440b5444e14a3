/* Writes `umrec report --um` as JSON or CSV. Both get their figures from the same calls. */
#include "read/passes/gpu/names.h"
#include "report/views/fields.h"
#include "report/views/gpu/code.h"
#include "report/views/um/print.h"

#define SCHEMA_VERSION 1

static const struct {
	const char *key, *word, *name, *count, *amount;
} tables[UM_TABLES] = {
	[UM_ALLOCATIONS] = { "rows", "allocation", "object", "blocks", "allocated_bytes" },
	[UM_KERNELS] = { "kernels", "kernel", "kernel", "launches", "run_ns" },
	[UM_STACKS] = { "stacks", "stack", "code", "prefetch_calls", "prefetch_call_bytes" },
};

static void put_sizes(struct fields *c, const struct um_figures *f)
{
	const struct um_sizes all = um_figures_sizes(f), *modelled = &f->sizes[SIZE_MODELLED];
	uint64_t sized = all.faults - f->sizes[SIZE_UNKNOWN].faults;
	uint64_t bytes = all.demanded_bytes + all.extra_bytes;
	uint64_t modelled_bytes = modelled->demanded_bytes + modelled->extra_bytes;
	bool has_modelled = modelled->faults || modelled_bytes;
	bool has_measured = sized > modelled->faults || bytes > modelled_bytes;
	const char *source = has_modelled   ? (has_measured ? "mixed" : "modelled")
			     : has_measured ? "measured"
					    : NULL;

	field_count(c, "demanded_bytes", all.demanded_bytes);
	field_count(c, "extra_bytes", all.extra_bytes);
	field_count(c, "first_touch_bytes", all.first_touch_bytes);
	field_put(c, "size_source", FIELD_WORD, .text = source);
	field_count(c, "faults_sized_by_copies", f->sizes[SIZE_COPIES].faults);
	field_count(c, "faults_sized_by_populated", f->sizes[SIZE_POPULATED].faults);
	field_count(c, "modelled_faults", modelled->faults);
	field_count(c, "modelled_demanded_bytes", modelled->demanded_bytes);
	field_count(c, "modelled_extra_bytes", modelled->extra_bytes);
	field_count(c, "modelled_first_touch_bytes", modelled->first_touch_bytes);
}

static void put_migrations(struct fields *c, const struct um_figures *f)
{
	static const enum um_kind kinds[UM_DIRECTIONS] = { UM_HTOD, UM_DTOH, UM_DTOD };
	char key[64];

	field_count(c, "migrations", f->migrations);
	field_count(c, "migration_ns", f->migration_ns);
	for (int way = 0; way < UM_DIRECTIONS; way++) {
		snprintf(key, sizeof(key), "%s_bytes", um_kind_name(kinds[way]));
		field_count(c, key, um_figures_migrated(f, way));
		for (int cause = 0; cause < UM_CAUSES; cause++) {
			snprintf(key, sizeof(key), "%s_%s_bytes", um_kind_name(kinds[way]),
				 um_cause_name(cause));
			field_count(c, key, f->migrated_bytes[way][cause]);
		}
	}
}

static void put_figures(struct fields *c, const struct um_figures *f)
{
	field_count(c, "cpu_faults", f->cpu_faults);
	field_count(c, "timed_cpu_faults", f->timed_cpu_faults);
	field_count(c, "cpu_stall_ns",
		    f->cpu_faults && !f->timed_cpu_faults ? UNKNOWN : f->cpu_stall_ns);
	field_count(c, "gpu_faults", f->gpu_faults);
	field_count(c, "gpu_fault_groups", f->gpu_fault_groups);
	field_count(c, "gpu_stall_ns", f->gpu_stall_ns);
	put_sizes(c, f);
	put_migrations(c, f);
	field_count(c, "thrashes", f->thrashes);
	field_count(c, "throttles", f->throttles);
	field_count(c, "throttled_ns", f->throttled_ns);
	field_count(c, "remote_maps", f->remote_maps);
	field_count(c, "remote_mapped_bytes", f->remote_mapped_bytes);
	field_count(c, "came_back_bytes", f->came_back_bytes);
	field_count(c, "first_touch_lower_bound", f->is_lower_bound);
	field_count(c, "unsized_faults", f->sizes[SIZE_UNKNOWN].faults);
	field_count(c, "unjoined_migrations", f->unjoined_migrations);
	field_count(c, "unjoined_bytes", f->unjoined_bytes);
}

static size_t shown(size_t len, size_t top)
{
	return top ? MIN(len, top) : len;
}

/* The name of a stack is its frames, leaf first, as in the text. */
static void put_csv_row(struct fields *f, const char *table, const struct um_row *row)
{
	char *stack = cpu_stack_describe(row->stack);

	fields_begin(f);
	field_put(f, "table", FIELD_WORD, .text = table);
	field_string(f, "name", stack ? stack : row->name);
	put_figures(f, &row->figures);
	fields_end(f);
	free(stack);
}

void um_print_csv(FILE *out, const struct um_usage *u, size_t top)
{
	struct um_row total = { .figures = u->total };
	struct fields f = { AS_CSV, { out } };

	put_csv_row(&(struct fields){ AS_HEADING, { out } }, NULL, &total);
	put_csv_row(&f, "total", &total);
	for (int table = 0; table < UM_TABLES; table++) {
		for (size_t i = 0; i < shown(u->tables[table].len, top); i++)
			put_csv_row(&f, tables[table].word, u->tables[table].items[i]);
	}
}

static void put_row(struct fields *f, enum um_table table, const struct um_row *row)
{
	struct json *j = &f->json;

	json_begin_object(j, NULL);
	json_string(j, tables[table].name, row->name);
	if (table == UM_ALLOCATIONS)
		json_string(j, "site", row->site);
	/* The rows of every report have these two. */
	json_count(j, "samples", um_figures_faults(&row->figures));
	json_count(j, "period", um_figures_faults(&row->figures));
	json_count(j, tables[table].count, row->count);
	json_count(j, tables[table].amount, row->amount);
	put_figures(f, &row->figures);
	if (table == UM_STACKS)
		json_put_cpu_stack(j, row->stack);
	json_end_object(j);
}

static void put_bounce(struct json *j, const struct bounce *b)
{
	json_begin_object(j, NULL);
	json_string(j, "file", b->file);
	json_count(j, "pid", b->pid);
	json_string(j, "object", b->object);
	json_address(j, "start", b->start);
	json_address(j, "end", b->end);
	json_count(j, "moves", b->moves);
	json_count(j, "migrated_bytes", b->bytes);
	json_begin_array(j, "sides");
	array_for_each (side, &b->sides) {
		json_begin_object(j, NULL);
		json_count(j, "device", side->processor == DEVICE_CPU ? UNKNOWN : side->processor);
		json_string(j, "reason", move_reason_name(side->reason));
		json_string(j, "code", side->code);
		json_count(j, "bytes", side->bytes);
		json_end_object(j);
	}
	json_end_array(j);
	json_string(j, "remedy", remedies[b->remedy].name);
	json_string(j, "advice", remedies[b->remedy].advice);
	json_end_object(j);
}

void um_print_json(FILE *out, const struct um_usage *u, size_t top)
{
	struct fields f = { AS_JSON, { out } };
	struct json *j = &f.json;

	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", u->complete);
	json_begin_object(j, "totals");
	put_figures(&f, &u->total);
	json_end_object(j);
	for (int table = 0; table < UM_TABLES; table++) {
		json_begin_array(j, tables[table].key);
		for (size_t i = 0; i < shown(u->tables[table].len, top); i++)
			put_row(&f, table, u->tables[table].items[i]);
		json_end_array(j);
	}
	json_begin_array(j, "bounces");
	for (size_t i = 0; i < shown(u->bounces.len, top); i++)
		put_bounce(j, &u->bounces.items[i]);
	json_end_array(j);
	json_count(j, "clock_skew_ns", u->skew.ns);
	json_double(j, "clock_drift_ppm", u->skew.drift_ppm);
	json_begin_array(j, "notes");
	array_for_each (note, &u->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
}
