/* The forms for programs. Both get their members from the same calls. */
#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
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

enum populated_source report_populated_source(const struct group *g)
{
	if (g->populated_by[POPULATED_UNKNOWN] == g->samples)
		return POPULATED_UNKNOWN;
	if (g->populated_by[POPULATED_APPROXIMATE] || g->populated_by[POPULATED_UNKNOWN])
		return POPULATED_APPROXIMATE;
	return g->populated_by[POPULATED_PAGE_SIZE] ? POPULATED_PAGE_SIZE : POPULATED_MEASURED;
}

struct members {
	struct json *json; /* NULL for CSV */
	FILE *out;
	bool heading, needs_comma;
};

/* Returns whether the value is to follow. */
static bool begin_cell(struct members *m, const char *key)
{
	if (m->needs_comma)
		putc(',', m->out);
	m->needs_comma = true;
	if (m->heading)
		fputs(key, m->out);
	return !m->heading;
}

static void put_count(struct members *m, const char *key, uint64_t value)
{
	if (m->json)
		json_count(m->json, key, value);
	else if (begin_cell(m, key) && value != UNKNOWN)
		fprintf(m->out, "%" PRIu64, value);
}

static void put_string(struct members *m, const char *key, const char *text)
{
	if (m->json)
		json_string(m->json, key, text);
	else if (begin_cell(m, key) && text)
		text_print_csv(m->out, text);
}

static void put_flag(struct members *m, const char *key, bool value)
{
	if (m->json)
		json_bool(m->json, key, value);
	else
		put_count(m, key, value);
}

static void put_key(struct members *m, const struct key_list *keys, enum sort_key key,
		    uint64_t value)
{
	const struct function_key *function = (const struct function_key *)value;
	const char *name = sort_key_names[key];
	char address[24];

	if (key_is_string(key)) {
		put_string(m, name, (const char *)value);
	} else if (key == KEY_PID || key == KEY_TID) {
		put_count(m, name, (int32_t)value < 0 ? UNKNOWN : (uint32_t)value);
	} else if (key_is_address(key)) {
		snprintf(address, sizeof(address), "0x%" PRIx64, value - 1);
		put_string(m, name, value ? address : NULL);
	} else if (key == KEY_SYM) {
		put_string(m, name, function ? function->function : NULL);
		if (key_list_find(keys, KEY_DSO) < 0)
			put_string(m, "dso", function ? function->dso : NULL);
	} else {
		put_count(m, name, value - 1);
	}
}

static void put_members(struct members *m, const struct query *s, const struct key_list *keys,
			const struct group *g)
{
	bool timed = g->latencies.count > 0;

	for (size_t i = 0; i < keys->len; i++) {
		if (m->json || keys->items[i] != KEY_EVENT || s->shows_event)
			put_key(m, keys, keys->items[i], m->heading ? 0 : g->values[i]);
	}
	if ((key_list_find(keys, KEY_PID) >= 0 || key_list_find(keys, KEY_TID) >= 0) &&
	    key_list_find(keys, KEY_COMM) < 0)
		put_string(m, "comm", g->name);
	put_count(m, "samples", g->samples);
	put_count(m, "period", g->period);
	if (s->has_latency) {
		put_count(m, "completed", g->latencies.count);
		put_count(m, "major", timed ? g->major : UNKNOWN);
		put_count(m, "latency_ns", timed ? g->latency_ns : UNKNOWN);
		put_count(m, "p50_ns", latencies_percentile(&g->latencies, 50));
		put_count(m, "p99_ns", latencies_percentile(&g->latencies, 99));
	}
	if (s->has_weights) {
		put_count(m, "weight", g->weights.count ? g->cycles : UNKNOWN);
		put_count(m, "weight_p50", latencies_percentile(&g->weights, 50));
		put_count(m, "weight_p99", latencies_percentile(&g->weights, 99));
	}
	if (s->has_populated) {
		put_count(m, "populated_bytes",
			  report_populated_source(g) ? g->populated_bytes : UNKNOWN);
		put_string(m, "populated_source",
			   populated_source_names[report_populated_source(g)]);
	}
	if (key_list_has_objects(keys)) {
		const struct footprint *f = g->footprint;

		put_count(m, "touched_bytes", f ? footprint_touched(f) : UNKNOWN);
		put_count(m, "allocated_bytes", f && f->blocks ? f->allocated_bytes : UNKNOWN);
		put_count(m, "blocks", f && f->blocks ? f->blocks : UNKNOWN);
		put_flag(m, "uncertain", g->uncertain);
	}
	put_flag(m, "lower_bound", g->lower_bound);
}

void report_print_csv(FILE *out, const struct query *s, size_t top)
{
	const struct grouping *rows = &s->parts[PART_ROWS];
	static const struct group nothing;

	put_members(&(struct members){ .out = out, .heading = true }, s, &rows->keys, &nothing);
	putc('\n', out);
	for (size_t i = 0; i < rows->groups.len && (!top || i < top); i++) {
		put_members(&(struct members){ .out = out }, s, &rows->keys, rows->groups.items[i]);
		putc('\n', out);
	}
}

static void put_callers(struct json *j, const struct query *s, const struct callers *callers)
{
	json_begin_array(j, "callers");
	for (size_t i = 0; i < callers->len; i++) {
		json_begin_object(j, NULL);
		json_count(j, "samples", callers->stacks[i]->samples);
		json_count(j, "period", callers->stacks[i]->period);
		json_begin_array(j, "stack");
		for (const char *const *name = report_stack_of(s, callers->stacks[i]); *name;
		     name++)
			json_string(j, NULL, *name);
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_part(struct json *j, const char *key, const struct query *s, enum query_part part,
		     const struct map *callers, size_t top)
{
	const struct grouping *rows = &s->parts[part];

	json_begin_array(j, key);
	for (size_t i = 0; i < rows->groups.len && (!top || i < top); i++) {
		const struct group *g = rows->groups.items[i];

		json_begin_object(j, NULL);
		put_members(&(struct members){ .json = j }, s, &rows->keys, g);
		if (map_get(callers, (uintptr_t)g))
			put_callers(j, s, (const struct callers *)map_get(callers, (uintptr_t)g));
		json_end_object(j);
	}
	json_end_array(j);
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
	struct map callers = report_index_callers(s);
	struct json j = { .out = out };

	json_begin_object(&j, NULL);
	json_count(&j, "schema_version", SCHEMA_VERSION);
	json_bool(&j, "complete", s->complete);
	json_count(&j, "lost_samples", s->lost_samples);
	put_part(&j, "rows", s, PART_ROWS, &callers, top);
	put_part(&j, "totals", s, PART_TOTAL, &callers, 0);
	if (s->is_overview) {
		put_part(&j, "code", s, PART_CODE, &callers, top);
		put_part(&j, "mappings", s, PART_MAPPINGS, &callers, top);
		put_part(&j, "kinds", s, PART_KINDS, &callers, top);
	}
	if (s->is_overview && s->has_weights)
		put_part(&j, "levels", s, PART_LEVELS, &callers, top);
	if (s->parts[PART_HOSTS].keys.len)
		put_part(&j, "hosts", s, PART_HOSTS, &callers, top);
	if (s->parts[PART_OBJECTS].keys.len)
		put_part(&j, "objects", s, PART_OBJECTS, &callers, top);
	if (s->parts[PART_MARKERS].keys.len)
		put_part(&j, "markers", s, PART_MARKERS, &callers, top);
	if (s->parts[PART_COVERAGE].keys.len)
		put_coverage(&j, &s->coverage);
	json_begin_array(&j, "notes");
	array_for_each (note, &s->notes)
		json_string(&j, NULL, *note);
	json_end_array(&j);
	json_end_object(&j);
	map_free_values(&callers);
}
