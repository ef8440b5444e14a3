/* Writes `umrec report` as JSON or CSV. Both get their members from the same calls. */
#include <inttypes.h>

#include "base/units.h"
#include "report/views/fields.h"
#include "report/views/report.h"

#define SCHEMA_VERSION 1

struct map report_index_callers(const struct query *s)
{
	const struct grouping *rows = &s->parts[s->is_overview ? PART_CODE : PART_ROWS];
	struct map index = { 0 };

	/* A stack's group has its row's values first. */
	array_for_each (stack, &s->parts[PART_CALLERS].groups) {
		struct callers *c = map_find_or_add(
			&index, (uintptr_t)grouping_find(rows, (*stack)->values), sizeof(*c));

		if (c->len < ARRAY_LEN(c->stacks))
			c->stacks[c->len++] = *stack;
	}
	return index;
}

const char *const *report_stack_of(const struct query *s, const struct group *stack)
{
	return (const char *const *)stack->values[s->parts[PART_CALLERS].keys.len - 1];
}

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

static void put_members(struct fields *f, const struct query *s, const struct key_list *keys,
			const struct group *g)
{
	const struct latencies none = { 0 }, *faults = g->in_cycles ? &none : &g->costs,
			       *accesses = g->in_cycles ? &g->costs : &none;
	const struct footprint *use = g->footprint;
	enum populated_source source = group_populated_source(g);
	bool named = key_list_has(keys, KEY_PID) || key_list_has(keys, KEY_TID);
	const struct row_field members[] = {
		TEXT_IF(named && !key_list_has(keys, KEY_COMM), "comm", g->name),
		COUNT_IF(true, "samples", g->sums[SUM_SAMPLES]),
		COUNT_IF(true, "period", g->sums[SUM_PERIOD]),
		COUNT_IF(s->has_latency, "completed", faults->count),
		COUNT_IF(s->has_latency, "major", faults->count ? g->sums[SUM_MAJOR] : UNKNOWN),
		COUNT_IF(s->has_latency, "latency_ns", faults->count ? g->sums[SUM_COST] : UNKNOWN),
		COUNT_IF(s->has_latency, "p50_ns", latencies_percentile(faults, 50)),
		COUNT_IF(s->has_latency, "p99_ns", latencies_percentile(faults, 99)),
		COUNT_IF(s->has_weights, "weight", accesses->count ? g->sums[SUM_COST] : UNKNOWN),
		COUNT_IF(s->has_weights, "weight_p50", latencies_percentile(accesses, 50)),
		COUNT_IF(s->has_weights, "weight_p99", latencies_percentile(accesses, 99)),
		COUNT_IF(s->has_populated, "populated_bytes",
			 source ? g->sums[SUM_POPULATED] : UNKNOWN),
		TEXT_IF(s->has_populated, "populated_source", populated_source_names[source]),
		COUNT_IF(use, "touched_bytes", use->touched_bytes),
		COUNT_IF(use, "allocated_bytes", use->blocks ? use->allocated_bytes : UNKNOWN),
		COUNT_IF(use, "blocks", unknown_if_zero(use->blocks)),
		FLAG_IF(use, "uncertain", g->uncertain),
		FLAG_IF(true, "lower_bound", g->lower_bound),
	};

	fields_begin(f);
	for (size_t i = 0; i < keys->len; i++) {
		if (f->as == AS_JSON || keys->items[i] != KEY_EVENT || s->shows_event)
			put_key(f, keys, keys->items[i], f->as == AS_HEADING ? 0 : g->values[i]);
	}
	fields_put(f, members, ARRAY_LEN(members));
}

static void put_callers(struct json *j, const struct query *s, const struct callers *callers)
{
	json_begin_array(j, "callers");
	for (size_t i = 0; i < callers->len; i++) {
		json_begin_object(j, NULL);
		json_count(j, "samples", callers->stacks[i]->sums[SUM_SAMPLES]);
		json_count(j, "period", callers->stacks[i]->sums[SUM_PERIOD]);
		json_begin_array(j, "stack");
		for (const char *const *name = report_stack_of(s, callers->stacks[i]); *name;
		     name++)
			json_string(j, NULL, *name);
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_part(struct fields *f, const char *key, const struct query *s, enum query_part part,
		     const struct map *callers, size_t top)
{
	const struct grouping *rows = &s->parts[part];

	if (f->as == AS_JSON)
		json_begin_array(&f->json, key);
	for (size_t i = 0; i < rows->groups.len && (!top || i < top); i++) {
		const struct callers *stacks =
			map_get_ptr(callers, (uintptr_t)rows->groups.items[i]);

		put_members(f, s, &rows->keys, rows->groups.items[i]);
		if (stacks)
			put_callers(&f->json, s, stacks);
		fields_end(f);
	}
	if (f->as == AS_JSON)
		json_end_array(&f->json);
}

void report_print_csv(FILE *out, const struct query *s, size_t top)
{
	struct fields heading = { AS_HEADING, { out } };
	struct group blank = { .footprint = s->parts[PART_ROWS].has_footprints
						    ? &(struct footprint){ 0 }
						    : NULL };

	put_members(&heading, s, &s->parts[PART_ROWS].keys, &blank);
	fields_end(&heading);
	put_part(&(struct fields){ AS_CSV, { out } }, NULL, s, PART_ROWS, &(struct map){ 0 }, top);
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

char *report_describe_coverage(const struct query *s)
{
	const struct coverage *c = &s->coverage;
	struct buffer text = { 0 };

	buffer_printf(&text, "Coverage: %s of the %s have an object",
		      format_percent(c->charged, c->samples).text,
		      s->only_faults ? "faults" : "data addresses");
	if (c->anonymous)
		buffer_printf(&text, ", and %s of those on anonymous memory",
			      format_percent(c->anonymous_charged, c->anonymous).text);
	buffer_printf(&text, "%s.", c->charged < c->samples ? ". The rest show their mapping" : "");
	return buffer_string(&text);
}

void report_print_json(FILE *out, const struct query *s, size_t top)
{
	static const char *const names[] = {
		[PART_CODE] = "code",	    [PART_MAPPINGS] = "mappings",
		[PART_KINDS] = "kinds",	    [PART_LEVELS] = "levels",
		[PART_HOSTS] = "hosts",	    [PART_OBJECTS] = "objects",
		[PART_MARKERS] = "markers",
	};
	struct map callers = report_index_callers(s);
	struct fields f = { AS_JSON, { out } };
	struct json *j = &f.json;

	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", s->complete);
	json_count(j, "lost_samples", s->lost_samples);
	put_part(&f, "rows", s, PART_ROWS, &callers, top);
	put_part(&f, "totals", s, PART_TOTAL, &callers, 0);
	for (size_t part = PART_CODE; part < ARRAY_LEN(names); part++) {
		if (s->parts[part].keys.len && (part != PART_LEVELS || s->has_weights))
			put_part(&f, names[part], s, part, &callers, top);
	}
	if (s->parts[PART_COVERAGE].keys.len)
		put_coverage(j, &s->coverage);
	json_begin_array(j, "notes");
	array_for_each (note, &s->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
	map_free_values(&callers);
}
