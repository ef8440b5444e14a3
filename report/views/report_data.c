/* Writes `umrec report` as JSON or CSV. Both get their members from the same calls. */
#include <inttypes.h>

#include "base/units.h"
#include "report/views/fields.h"
#include "report/views/gpu/print.h"
#include "report/views/report.h"
#include "report/views/report_stacks.h"
#include "report/views/slow_faults.h"

#define SCHEMA_VERSION 1

static void put_key(struct fields *f, const struct key_list *keys, enum sort_key key,
		    uint64_t value)
{
	const struct function_key *function = (const struct function_key *)value;
	const char *name = sort_keys[key].name;
	char address[24];

	switch (sort_keys[key].type) {
	case VALUE_TASK:
		field_count(f, name, (int32_t)value < 0 ? UNKNOWN : (uint32_t)value);
		break;
	case VALUE_NUMBER:
		field_count(f, name, value - 1);
		break;
	case VALUE_ADDRESS:
		snprintf(address, sizeof(address), "0x%" PRIx64, value - 1);
		field_string(f, name, value ? address : NULL);
		break;
	case VALUE_FUNCTION:
		field_string(f, name, function ? function->function : NULL);
		if (!key_list_has(keys, KEY_DSO))
			field_string(f, "dso", function ? function->dso : NULL);
		break;
	default:
		field_string(f, name, (const char *)value);
	}
}

static void put_members(struct fields *f, const struct query *q, const struct grouping *table,
			const struct group *g)
{
	const struct key_list *keys = &table->keys;
	const struct group *all = f->as == AS_HEADING ? g : query_inclusive(q, table, g);
	bool children = q->has_children && table == &q->parts[PART_ROWS];
	const struct latencies none = { 0 }, *faults = g->in_cycles ? &none : &g->costs,
			       *accesses = g->in_cycles ? &g->costs : &none;
	const struct footprint *use = g->footprint;
	enum populated_source source = group_populated_source(g);
	bool named = key_list_has(keys, KEY_PID) || key_list_has(keys, KEY_TID);
	const struct row_field members[] = {
		TEXT_IF(named && !key_list_has(keys, KEY_COMM), "comm", g->name),
		COUNT_IF(true, "samples", g->sums[SUM_SAMPLES]),
		COUNT_IF(true, "period", g->sums[SUM_PERIOD]),
		COUNT_IF(children, "children", all->sums[SUM_SAMPLES]),
		COUNT_IF(children, "children_period", all->sums[SUM_PERIOD]),
		COUNT_IF(children && q->has_latency, "children_latency_ns",
			 all->in_cycles ? UNKNOWN : all->sums[SUM_COST]),
		COUNT_IF(children && q->has_weights, "children_weight",
			 all->in_cycles ? all->sums[SUM_COST] : UNKNOWN),
		COUNT_IF(children && q->has_populated, "children_populated_bytes",
			 group_populated_source(all) ? all->sums[SUM_POPULATED] : UNKNOWN),
		COUNT_IF(q->has_latency, "completed", faults->count),
		COUNT_IF(q->has_latency, "major", faults->count ? g->sums[SUM_MAJOR] : UNKNOWN),
		COUNT_IF(q->has_latency, "latency_ns", faults->count ? g->sums[SUM_COST] : UNKNOWN),
		COUNT_IF(q->has_latency, "p50_ns", latencies_percentile(faults, 50)),
		COUNT_IF(q->has_latency, "p99_ns", latencies_percentile(faults, 99)),
		COUNT_IF(q->has_latency, "max_ns", latencies_percentile(faults, 100), AS_JSON),
		COUNT_IF(q->has_weights, "weight", accesses->count ? g->sums[SUM_COST] : UNKNOWN),
		COUNT_IF(q->has_weights, "weight_p50", latencies_percentile(accesses, 50)),
		COUNT_IF(q->has_weights, "weight_p99", latencies_percentile(accesses, 99)),
		COUNT_IF(q->has_populated, "populated_bytes",
			 source ? g->sums[SUM_POPULATED] : UNKNOWN),
		TEXT_IF(q->has_populated, "populated_source", populated_source_names[source]),
		COUNT_IF(use, "touched_bytes", use->touched_bytes),
		COUNT_IF(use, "allocated_bytes", use->blocks ? use->allocated_bytes : UNKNOWN),
		COUNT_IF(use, "blocks", unknown_if_zero(use->blocks)),
		FLAG_IF(use, "uncertain", g->uncertain),
		FLAG_IF(true, "lower_bound", all->lower_bound),
	};

	fields_begin(f);
	for (size_t i = 0; i < keys->len; i++) {
		if (f->as == AS_JSON || keys->items[i] != KEY_EVENT || q->shows_event)
			put_key(f, keys, keys->items[i], f->as == AS_HEADING ? 0 : g->values[i]);
	}
	fields_put(f, members, ARRAY_LEN(members));
	for (int i = 0; key_list_has(keys, KEY_CAUSE) && i < AMOUNTS; i++)
		field_count(f, fault_amount_names[i], amounts_get(g->amounts, i));
}

static void put_part(struct fields *f, const char *key, const struct query *q, enum query_part part,
		     const struct report_options *o)
{
	const struct grouping *rows = &q->parts[part];
	size_t shown = 0;

	if (f->as == AS_JSON)
		json_begin_array(&f->json, key);
	array_for_each (row, &rows->groups) {
		if (part != PART_TOTAL && !report_shows_row(q, o, rows, *row, shown))
			continue;
		shown++;
		put_members(f, q, rows, *row);
		if (q->has_callers && f->as == AS_JSON)
			report_put_stacks(&f->json, q, o, rows, *row);
		fields_end(f);
	}
	if (f->as == AS_JSON)
		json_end_array(&f->json);
}

void report_print_csv(FILE *out, const struct query *q, const struct report_options *o)
{
	struct fields heading = { AS_HEADING, { out } };
	struct group blank = { .footprint = q->parts[PART_ROWS].has_footprints
						    ? &(struct footprint){ 0 }
						    : NULL };

	put_members(&heading, q, &q->parts[PART_ROWS], &blank);
	fields_end(&heading);
	put_part(&(struct fields){ AS_CSV, { out } }, NULL, q, PART_ROWS, o);
}

static void put_coverage(struct json *j, const struct coverage *c)
{
	json_begin_object(j, "coverage");
	json_count(j, "samples", c->samples);
	json_count(j, "charged", c->charged);
	json_double(j, "percent", percent(c->charged, c->samples));
	json_count(j, "anonymous", c->anonymous);
	json_count(j, "anonymous_charged", c->anonymous_charged);
	json_bool(j, "uncertain", c->uncertain);
	json_begin_object(j, "by_kind");
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		json_count(j, object_kind_names[kind], c->by_kind[kind]);
	json_end_object(j);
	json_end_object(j);
}

void report_print_json(FILE *out, const struct query *q, const struct report_options *o)
{
	static const char *const names[] = {
		[PART_CODE] = "code",	    [PART_MAPPINGS] = "mappings",
		[PART_KINDS] = "kinds",	    [PART_LEVELS] = "levels",
		[PART_HOSTS] = "hosts",	    [PART_OBJECTS] = "objects",
		[PART_MARKERS] = "markers", [PART_CAUSES] = "causes",
	};
	struct fields f = { AS_JSON, { out } };
	struct json *j = &f.json;

	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", q->complete);
	json_count(j, "lost_samples", q->lost_samples);
	if (q->is_overview) {
		findings_put(j, &q->findings);
		json_bool(j, "findings_complete", !q->survey.is_cut);
	}
	if (q->survey.wants_slowest)
		slow_faults_put(j, &q->survey.slowest);
	put_part(&f, "rows", q, PART_ROWS, o);
	put_part(&f, "totals", q, PART_TOTAL, o);
	for (size_t part = PART_CODE; part < ARRAY_LEN(names); part++) {
		if (q->parts[part].keys.len && (part != PART_LEVELS || q->has_weights))
			put_part(&f, names[part], q, part, o);
	}
	if (q->parts[PART_COVERAGE].keys.len)
		put_coverage(j, &q->coverage);
	if (q->gpu.devices.len)
		gpu_put_overview(&f, &q->gpu, o->top);
	json_begin_array(j, "notes");
	array_for_each (note, &q->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
}
