#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "report/views/report.h"

#define OVERVIEW_ROWS 5
#define OVERVIEW_NAME_BYTES 60
#define STACKS_SHOWN 3
#define FRAMES_SHOWN 8

struct printer {
	FILE *out;
	const struct query *s;
	struct map callers;
	struct table table;
	size_t number_columns;
};

static const char *or_unknown(const char *name)
{
	return name ? name : "[unknown]";
}

/* The overview must fit a screen, and C++ names can fill one. */
static int shown_len(const struct printer *p, const char *name)
{
	size_t len = strnlen(name, p->s->is_overview ? OVERVIEW_NAME_BYTES : 2000);

	while (len && (name[len] & 0xc0) == 0x80)
		len--;
	return (int)len;
}

static void add_key(struct printer *p, const struct key_list *keys, size_t i, const struct group *g)
{
	const struct function_key *function = (const struct function_key *)g->values[i];
	enum sort_key key = keys->items[i];
	const char *text =
		sort_keys[key].type == VALUE_TEXT ? or_unknown((const char *)g->values[i]) : NULL;
	struct table *t = &p->table;

	if (key == KEY_MARKER && !g->values[i]) {
		table_cells(t, "[no marker]");
	} else if (text && (key == KEY_OBJECT || key == KEY_SITE)) {
		table_cell(t, "%s%.*s%s", g->uncertain ? "? " : "", shown_len(p, text), text,
			   text[shown_len(p, text)] ? "..." : "");
	} else if (text) {
		table_cell(t, "%s",
			   key == KEY_LINE || (p->s->is_overview && *text == '/') ? basename(text)
										  : text);
	} else if (key == KEY_SYM) {
		text = or_unknown(function->function);
		table_cell(t, "%.*s%s (%s)", shown_len(p, text), text,
			   text[shown_len(p, text)] ? "..." : "",
			   function->dso ? basename(function->dso) : "no mapping");
	} else if (key == KEY_PID || key == KEY_TID) {
		table_cell(t, "%d %s", (int32_t)g->values[i],
			   g->name && !key_list_has(keys, KEY_COMM) ? g->name : "");
	} else if (!g->values[i]) {
		table_cell(t, "%s", or_unknown(NULL));
	} else {
		table_cell(t, sort_keys[key].type == VALUE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
			   g->values[i] - 1);
	}
}

static const char *populated_prefix(const struct group *g)
{
	return group_populated_source(g) == POPULATED_APPROXIMATE ? "~" : "";
}

/* Adds the figures of @g, or with @heading the names of their columns. */
static void add_numbers(struct printer *p, const struct group *g, const struct group *total,
			bool heading)
{
	const struct query *s = p->s;
	const struct footprint *use = g->footprint;
	bool timed = g->costs.count && !g->in_cycles;
	uint64_t p50 = latencies_percentile(&g->costs, 50),
		 p99 = latencies_percentile(&g->costs, 99);
	const struct column {
		const char *name;
		bool shown, known;
		struct figure (*format)(uint64_t);
		uint64_t value;
		const char *prefix;
	} columns[] = {
		{ s->only_faults ? "faults" : "samples", true, true, format_count,
		  g->sums[SUM_SAMPLES], g->lower_bound ? ">= " : "" },
		{ "%", true, true, NULL, g->sums[s->measure] },
		{ "sum of periods", s->has_periods, true, format_count, g->sums[SUM_PERIOD] },
		{ "populated", s->has_populated, group_populated_source(g), format_memory,
		  g->sums[SUM_POPULATED], populated_prefix(g) },
		{ "cycles", s->has_weights, g->in_cycles, format_count, g->sums[SUM_COST] },
		{ "p50", s->has_weights, g->in_cycles, format_count, p50 },
		{ "p99", s->has_weights, g->in_cycles, format_count, p99 },
		{ "major", s->has_latency, timed, format_count, g->sums[SUM_MAJOR] },
		{ "time", s->has_latency, timed, format_duration, g->sums[SUM_COST] },
		{ "p50", s->has_latency, timed, format_duration, p50 },
		{ "p99", s->has_latency, timed, format_duration, p99 },
		{ "touched", use, use && use->touched_bytes, format_memory,
		  use ? use->touched_bytes : 0 },
		{ "allocated", use, use && use->blocks, format_memory,
		  use ? use->allocated_bytes : 0 },
		{ "blocks", use, use && use->blocks, format_count, use ? use->blocks : 0 },
	};

	for (const struct column *c = columns; c < columns + ARRAY_LEN(columns); c++) {
		if (c->shown && (heading || !c->known))
			table_cells(&p->table, heading ? c->name : "-");
		else if (c->shown)
			table_cell(&p->table, "%s%s", c->prefix ? c->prefix : "",
				   (c->format ? c->format(c->value)
					      : format_percent(c->value, total->sums[s->measure]))
					   .text);
	}
}

static void add_callers(struct printer *p, const struct group *row)
{
	const struct callers *c = map_get_ptr(&p->callers, (uintptr_t)row);

	for (size_t i = 0; c && p->s->has_stacks && i < MIN(c->len, STACKS_SHOWN); i++) {
		const char *const *names = report_stack_of(p->s, c->stacks[i]);
		struct buffer line = { 0 };
		size_t depth = 0;

		for (; names[depth] && depth < FRAMES_SHOWN; depth++)
			buffer_printf(
				&line, "%s%.*s", depth ? " < " : "",
				(int)MAX(strcspn(names[depth], "("), *names[depth] == '(' ? 60 : 0),
				names[depth]);
		table_line(
			&p->table, "%17s  %s%s",
			format_percent(c->stacks[i]->sums[p->s->measure], row->sums[p->s->measure])
				.text,
			buffer_string(&line), names[depth] ? " < ..." : "");
		buffer_free(&line);
	}
}

/* Adds the row of @g, or with @heading the names of the columns. A share is of the row's event. */
static void add_row(struct printer *p, enum query_part part, const struct group *g, bool heading)
{
	const struct key_list *keys = &p->s->parts[part].keys;

	add_numbers(
		p, g,
		grouping_find(&p->s->parts[PART_TOTAL], &g->values[key_list_find(keys, KEY_EVENT)]),
		heading);
	if (heading)
		p->number_columns = p->table.cells.len;
	for (size_t i = 0; i < keys->len; i++) {
		if (keys->items[i] == KEY_EVENT && !p->s->shows_event && part != PART_TOTAL)
			continue;
		if (heading)
			table_cells(&p->table, sort_keys[keys->items[i]].name);
		else
			add_key(p, keys, i, g);
	}
	if (!heading)
		add_callers(p, g);
}

static void print_part(struct printer *p, enum query_part part, size_t top)
{
	const struct grouping *rows = &p->s->parts[part];
	size_t shown = top ? MIN(top, rows->groups.len) : rows->groups.len;
	char align[KEY_COUNT + 32] = "";
	uint64_t rest = 0;

	if (!shown)
		return;
	p->table = (struct table){ .align = align };
	add_row(p, part, rows->groups.items[0], true);
	memset(memset(align, 'l', p->table.cells.len), 'r', p->number_columns);
	for (size_t i = 0; i < rows->groups.len; i++) {
		if (i < shown)
			add_row(p, part, rows->groups.items[i], false);
		else
			rest += rows->groups.items[i]->sums[SUM_SAMPLES];
	}
	if (rest) {
		table_cell(&p->table, "%s", format_count(rest).text);
		for (size_t i = 1; i < p->number_columns; i++)
			table_cells(&p->table, "");
		table_cell(&p->table, "%s more", format_count(rows->groups.len - shown).text);
	}
	putc('\n', p->out);
	table_print(&p->table, p->out);
	if (rows->has_footprints) {
		char *coverage = report_describe_coverage(p->s);

		fprintf(p->out, "%s\n", coverage);
		free(coverage);
	}
}

static void print_title(FILE *out, const struct query *s)
{
	const struct grouping *totals = &s->parts[PART_TOTAL];
	const struct group *total = totals->groups.len == 1 ? totals->groups.items[0] : NULL;
	uint64_t samples = 0;

	array_for_each (g, &totals->groups)
		samples += (*g)->sums[SUM_SAMPLES];
	title_print(out, &s->title);
	fprintf(out, "   %s %s%s", format_count(samples).text,
		s->only_faults && totals->groups.len <= 1 ? "fault" : "sample", plural(samples));
	if (totals->groups.len > 1)
		fprintf(out, " of %zu events", totals->groups.len);
	if (total && !s->only_faults) {
		fputs(" of ", out);
		text_print(out, (const char *)total->values[0]);
	}
	if (total && s->has_latency)
		fprintf(out, " (%s major)   %s in faults",
			format_count(total->sums[SUM_MAJOR]).text,
			format_duration(total->in_cycles ? 0 : total->sums[SUM_COST]).text);
	if (total && s->has_populated)
		fprintf(out, "   %s%s populated", populated_prefix(total),
			group_populated_source(total)
				? format_memory(total->sums[SUM_POPULATED]).text
				: "-");
	if (s->lost_samples)
		fprintf(out, "   %s lost",
			format_percent(s->lost_samples, s->samples + s->lost_samples).text);
	fputs(!s->complete ? "   INCOMPLETE\n" : s->lost_samples ? "\n" : "   none lost\n", out);
}

static void print_overview(struct printer *p, size_t top)
{
	const struct query *s = p->s;

	if (s->shows_event)
		print_part(p, PART_TOTAL, 0);
	if (s->parts[PART_HOSTS].groups.len > s->parts[PART_TOTAL].groups.len)
		print_part(p, PART_HOSTS, top);
	print_part(p, PART_ROWS, top);
	print_part(p, PART_CODE, top);
	if (s->has_addresses)
		print_part(p, s->parts[PART_OBJECTS].keys.len ? PART_OBJECTS : PART_MAPPINGS, top);
	if (s->parts[PART_MARKERS].keys.len)
		print_part(p, PART_MARKERS, top);
	if (s->has_addresses && s->has_faults)
		print_part(p, PART_KINDS, top);
	if (s->has_weights)
		print_part(p, PART_LEVELS, top);
	fprintf(p->out, "\nMore: %s--sort sym|line|tid|object|page   --by time|bytes   %s\n",
		s->has_um ? "--um   " : "",
		s->has_stacks ? "-g for callers" : "record with -g for callers");
	if (s->has_addresses && !s->parts[PART_OBJECTS].keys.len)
		fputs("To see which allocations fault, record with --alloc.\n", p->out);
}

void report_print_text(FILE *out, const struct query *s, size_t top)
{
	struct printer p = { .out = out, .s = s, .callers = report_index_callers(s) };

	print_title(out, s);
	if (!s->parts[PART_TOTAL].groups.len)
		fputs(s->samples ? "\nNo sample passes the filters.\n"
				 : "\nThe recording has no samples.\n",
		      out);
	else if (s->is_overview)
		print_overview(&p, top ? top : OVERVIEW_ROWS);
	else
		print_part(&p, PART_ROWS, top);
	array_for_each (note, &s->notes) {
		putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
	map_free_values(&p.callers);
}
