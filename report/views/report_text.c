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
	const char *text = key_is_string(key) ? or_unknown((const char *)g->values[i]) : NULL;
	struct table *t = &p->table;

	if (key == KEY_MARKER && !g->values[i]) {
		table_cells(t, "[no marker]");
	} else if (key == KEY_OBJECT || key == KEY_SITE) {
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
			   g->name && key_list_find(keys, KEY_COMM) < 0 ? g->name : "");
	} else if (!g->values[i]) {
		table_cell(t, "%s", or_unknown(NULL));
	} else {
		table_cell(t, key_is_address(key) ? "0x%" PRIx64 : "%" PRIu64, g->values[i] - 1);
	}
}

static struct figure populated_figure(const struct group *g)
{
	enum populated_source source = report_populated_source(g);
	struct figure out = { "-" };

	if (source)
		snprintf(out.text, sizeof(out.text), "%s%.20s",
			 source == POPULATED_APPROXIMATE ? "~" : "",
			 format_memory(g->populated_bytes).text);
	return out;
}

static void add_duration(struct table *t, uint64_t ns)
{
	table_cell(t, "%s", ns == UNKNOWN ? "-" : format_duration(ns).text);
}

static void add_count(struct table *t, uint64_t count)
{
	table_cell(t, "%s", count == UNKNOWN ? "-" : format_count(count).text);
}

static void add_numbers(struct printer *p, const struct group *g, const struct group *total)
{
	struct table *t = &p->table;

	table_cell(t, "%s%s", g->lower_bound ? ">= " : "", format_count(g->samples).text);
	table_cell(t, "%s", format_percent(g->weight, total->weight).text);
	if (p->s->has_periods)
		table_cell(t, "%s", format_count(g->period).text);
	if (p->s->has_populated)
		table_cell(t, "%s", populated_figure(g).text);
	if (p->s->has_weights) {
		add_count(t, g->weights.count ? g->cycles : UNKNOWN);
		add_count(t, latencies_percentile(&g->weights, 50));
		add_count(t, latencies_percentile(&g->weights, 99));
	}
	if (!p->s->has_latency)
		return;
	add_count(t, g->latencies.count ? g->major : UNKNOWN);
	add_duration(t, g->latencies.count ? g->latency_ns : UNKNOWN);
	add_duration(t, latencies_percentile(&g->latencies, 50));
	add_duration(t, latencies_percentile(&g->latencies, 99));
}

static void add_footprint(struct table *t, const struct footprint *f)
{
	table_cell(t, "%s", f->touched_bytes ? format_memory(footprint_touched(f)).text : "-");
	table_cell(t, "%s", f->blocks ? format_memory(f->allocated_bytes).text : "-");
	add_count(t, f->blocks ? f->blocks : UNKNOWN);
}

static void add_callers(struct printer *p, const struct group *row)
{
	const struct callers *c = (const struct callers *)map_get(&p->callers, (uintptr_t)row);

	for (size_t i = 0; c && p->s->has_stacks && i < MIN(c->len, STACKS_SHOWN); i++) {
		const char *const *names = report_stack_of(p->s, c->stacks[i]);
		struct buffer line = { 0 };
		size_t depth = 0;

		for (; names[depth] && depth < FRAMES_SHOWN; depth++)
			buffer_printf(
				&line, "%s%.*s", depth ? " < " : "",
				(int)MAX(strcspn(names[depth], "("), *names[depth] == '(' ? 60 : 0),
				names[depth]);
		table_line(&p->table, "%17s  %s%s",
			   format_percent(c->stacks[i]->weight, row->weight).text,
			   buffer_string(&line), names[depth] ? " < ..." : "");
		buffer_free(&line);
	}
}

static bool shows_key(const struct printer *p, enum query_part part, enum sort_key key)
{
	return key != KEY_EVENT || p->s->shows_event || part == PART_TOTAL;
}

static void add_heading(struct printer *p, enum query_part part)
{
	const struct key_list *keys = &p->s->parts[part].keys;

	table_cells(&p->table, p->s->only_faults ? "faults\t%" : "samples\t%");
	if (p->s->has_periods)
		table_cells(&p->table, "sum of periods");
	if (p->s->has_populated)
		table_cells(&p->table, "populated");
	if (p->s->has_weights)
		table_cells(&p->table, "cycles\tp50\tp99");
	if (p->s->has_latency)
		table_cells(&p->table, "major\ttime\tp50\tp99");
	if (key_list_has_objects(keys))
		table_cells(&p->table, "touched\tallocated\tblocks");
	p->number_columns = p->table.cells.len;
	for (size_t i = 0; i < keys->len; i++) {
		if (shows_key(p, part, keys->items[i]))
			table_cells(&p->table, sort_key_names[keys->items[i]]);
	}
}

/* Shares are of the row's own event. */
static void add_row(struct printer *p, enum query_part part, const struct group *g)
{
	const struct key_list *keys = &p->s->parts[part].keys;

	add_numbers(p, g,
		    grouping_find(&p->s->parts[PART_TOTAL],
				  &g->values[key_list_find(keys, KEY_EVENT)]));
	if (g->footprint)
		add_footprint(&p->table, g->footprint);
	for (size_t i = 0; i < keys->len; i++) {
		if (shows_key(p, part, keys->items[i]))
			add_key(p, keys, i, g);
	}
	add_callers(p, g);
}

static void print_part(struct printer *p, enum query_part part, size_t top)
{
	const struct grouping *rows = &p->s->parts[part];
	size_t shown = top ? MIN(top, rows->groups.len) : rows->groups.len;
	char align[KEY_COUNT + 16] = "";
	uint64_t rest = 0;

	p->table = (struct table){ .align = align };
	add_heading(p, part);
	memset(memset(align, 'l', p->table.cells.len), 'r', p->number_columns);
	for (size_t i = 0; i < rows->groups.len; i++) {
		if (i < shown)
			add_row(p, part, rows->groups.items[i]);
		else
			rest += rows->groups.items[i]->samples;
	}
	if (rest) {
		table_cell(&p->table, "%s", format_count(rest).text);
		for (size_t i = 1; i < p->number_columns; i++)
			table_cells(&p->table, "");
		table_cell(&p->table, "%s more", format_count(rows->groups.len - shown).text);
	}
	putc('\n', p->out);
	table_print(&p->table, p->out);
	if (key_list_has_objects(&rows->keys)) {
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
		samples += (*g)->samples;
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
		fprintf(out, " (%s major)   %s in faults", format_count(total->major).text,
			format_duration(total->latency_ns).text);
	if (total && s->has_populated)
		fprintf(out, "   %s populated", populated_figure(total).text);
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
