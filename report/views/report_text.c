#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "report/views/gpu/print.h"
#include "report/views/report.h"
#include "report/views/report_stacks.h"
#include "report/views/short_names.h"
#include "report/views/slow_faults.h"

#define OVERVIEW_ROWS 5
#define MANY_MAJOR_FAULTS 100

/* The overview must fit a screen, and C++ names can fill one. Other tables cut no name. */
#define OVERVIEW_NAME_BYTES 60
#define MAX_SHORTENED_ROWS 1000

/* A longer table is printed in pieces, so that millions of rows need no memory for their text. */
#define ROWS_AT_ONCE 10000

struct printer {
	FILE *out;
	const struct query *q;
	struct report_options options;
	struct map process_counts; /* by the group of a row that stands for a program */

	/* The rest is for the table that is being printed. */
	const struct grouping *rows;
	struct table table;
	size_t name_bytes, samples_column, number_columns;
	struct name_column names, paths; /* what a short name must differ from */
	struct amounts amounts;		 /* of all its rows */
	struct buffer cell;
};

static const char *or_unknown(const char *name)
{
	return name ? name : "[unknown]";
}

static void put_text_key(struct printer *p, enum sort_key key, const char *text, bool uncertain)
{
	bool is_path;

	if (text && (key == KEY_REGION || key == KEY_MAPPING || key == KEY_OBJECT))
		text = mapping_title(text);
	if (!text && (key == KEY_OFFSET || key == KEY_SECTION))
		text = "-";
	is_path = key == KEY_LINE || (p->name_bytes < SIZE_MAX && text && *text == '/');
	if (uncertain && (key == KEY_OBJECT || key == KEY_SITE))
		buffer_printf(&p->cell, "? ");
	if (!text)
		buffer_printf(&p->cell, "%s", key == KEY_MARKER ? "[no marker]" : or_unknown(NULL));
	else if (is_path)
		buffer_printf(&p->cell, "%s", short_path(&p->paths, text));
	else
		short_name(&p->cell, &p->names, text, p->name_bytes);
}

static void add_key(struct printer *p, size_t i, const struct group *g)
{
	const struct function_key *function = (const struct function_key *)g->values[i];
	const struct key_list *keys = &p->rows->keys;
	enum key_type type = sort_keys[keys->items[i]].type;
	uint64_t processes = map_get(&p->process_counts, (uintptr_t)g);

	p->cell.len = 0;
	if (type == VALUE_FUNCTION) {
		short_name(&p->cell, &p->names, or_unknown(function->function), p->name_bytes);
		buffer_printf(&p->cell, " (%s)",
			      function->dso ? short_path(&p->paths, function->dso) : "no mapping");
	} else if (type == VALUE_TASK && processes > 1) {
		buffer_printf(&p->cell, "%s (%s processes)", g->name, format_count(processes).text);
	} else if (type == VALUE_TASK) {
		buffer_printf(&p->cell, "%d %s", (int32_t)g->values[i],
			      g->name && !key_list_has(keys, KEY_COMM) ? g->name : "");
	} else if (type == VALUE_TEXT || !g->values[i]) {
		put_text_key(p, keys->items[i], (const char *)g->values[i], g->uncertain);
	} else {
		buffer_printf(&p->cell, type == VALUE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
			      g->values[i] - 1);
	}
	table_cell(&p->table, "%s", buffer_string(&p->cell));
}

static const char *populated_prefix(const struct group *g)
{
	return group_populated_source(g) == POPULATED_APPROXIMATE ? "~" : "";
}

/* Adds the figures of @g, or with @heading the names of their columns. */
static void add_numbers(struct printer *p, const struct group *g, bool heading)
{
	const struct query *q = p->q;
	const struct group *total = query_total(q, p->rows, g),
			   *all = query_inclusive(q, p->rows, g);
	const struct footprint *use = g->footprint;
	bool timed = g->costs.count && !g->in_cycles, children = all != g;
	uint64_t p50 = latencies_percentile(&g->costs, 50),
		 p99 = latencies_percentile(&g->costs, 99);
	enum measure amount =
		q->measure == SUM_PERIOD && !q->only_clocks ? SUM_SAMPLES : q->measure;
	const char *bound = all->lower_bound ? ">= " : "";
	char share[32];
	const struct column {
		const char *name;
		bool shown, known;
		figure_fn *format; /* NULL for a share of the event */
		uint64_t value;
		const char *prefix;
	} columns[] = {
		{ "children", children, true, query_format(q, total, amount), all->sums[amount],
		  bound },
		{ share, children, true, NULL, all->sums[q->measure] },
		{ children ? "self" : query_noun(q, SUM_SAMPLES), true, true, format_count,
		  g->sums[SUM_SAMPLES], bound },
		{ children ? "% self" : share, true, true, NULL, g->sums[q->measure] },
		{ q->only_clocks ? "time" : "sum of periods", q->has_periods, true,
		  query_format(q, total, SUM_PERIOD), g->sums[SUM_PERIOD] },
		{ "populated", q->has_populated, group_populated_source(g), format_memory,
		  g->sums[SUM_POPULATED], populated_prefix(g) },
		{ "cycles", q->has_weights, g->in_cycles, format_count, g->sums[SUM_COST] },
		{ "p50", q->has_weights, g->in_cycles, format_count, p50 },
		{ "p99", q->has_weights, g->in_cycles, format_count, p99 },
		{ "major", q->has_latency, timed, format_count, g->sums[SUM_MAJOR] },
		{ "time", q->has_latency, timed, format_duration, g->sums[SUM_COST] },
		{ "p50", q->has_latency, timed, format_duration, p50 },
		{ "p99", q->has_latency, timed, format_duration, p99 },
		{ "touched", use, use && use->touched_bytes, format_memory,
		  use ? use->touched_bytes : 0 },
		{ "allocated", use, use && use->blocks, format_memory,
		  use ? use->allocated_bytes : 0 },
		{ "blocks", use, use && use->blocks, format_count, use ? use->blocks : 0 },
	};

	if (heading)
		snprintf(share, sizeof(share), "%% %s", query_noun(q, q->measure));
	p->samples_column = children ? 2 : 0;
	for (const struct column *c = columns; c < columns + ARRAY_LEN(columns); c++) {
		struct figure figure = { "-" };

		if (!c->shown)
			continue;
		if (c->known)
			figure = c->format ? c->format(c->value)
					   : format_percent(c->value, total->sums[q->measure]);
		table_cell(&p->table, "%s%s", c->prefix && !heading ? c->prefix : "",
			   heading ? c->name : figure.text);
	}
}

/* A table of causes has a column for each amount that some row of it has. */
static void add_amounts(struct printer *p, const struct group *g, bool heading)
{
	static const char *const titles[AMOUNTS] = { "new", "copied",  "read",	    "mapped",
						     "I/O", "reclaim", "compaction" };

	if (heading) {
		p->amounts = (struct amounts){ 0 };
		array_for_each (row, &p->rows->groups)
			amounts_merge(&p->amounts, (*row)->amounts);
	}
	if (p->q->has_latency)
		table_cell(&p->table, "%s",
			   heading ? "max"
			   : g->costs.count && !g->in_cycles
				   ? format_duration(latencies_percentile(&g->costs, 100)).text
				   : "-");
	for (int i = 0; i < AMOUNTS; i++) {
		uint64_t sum = amounts_get(g->amounts, i);

		if (!p->amounts.sums[i])
			continue;
		if (heading || sum == UNKNOWN || !sum)
			table_cells(&p->table, heading ? titles[i] : sum ? "?" : "-");
		else
			table_cell(&p->table, "%s%s",
				   amounts_are_partial(g->amounts, i) ? ">= " : "",
				   (i < AMOUNT_IO_NS ? format_memory : format_duration)(sum).text);
	}
}

/* Adds the row of @g, or with @heading the names of the columns. */
static void add_row(struct printer *p, const struct group *g, bool heading)
{
	const struct key_list *keys = &p->rows->keys;

	add_numbers(p, g, heading);
	if (g->amounts)
		add_amounts(p, g, heading);
	if (heading)
		p->number_columns = p->table.cells.len;
	for (size_t i = 0; i < keys->len; i++) {
		if (keys->items[i] == KEY_EVENT && !p->q->shows_event)
			continue;
		if (heading)
			table_cells(&p->table, sort_keys[keys->items[i]].name);
		else
			add_key(p, i, g);
	}
	if (!heading && p->q->has_callers)
		report_add_stacks(&p->table, p->q, &p->options, p->rows, g);
}

/* Notes the names and paths of the first rows, so that none is cut where it differs from another.
 */
static void note_names(struct printer *p)
{
	const struct key_list *keys = &p->rows->keys;
	size_t rows = MIN(p->rows->groups.len, p->options.top ? p->options.top : SIZE_MAX);
	bool shortens = p->q->is_overview && rows <= MAX_SHORTENED_ROWS;

	p->name_bytes = shortens ? OVERVIEW_NAME_BYTES : SIZE_MAX;
	p->names.len = p->paths.len = 0;
	for (size_t at = 0; shortens && at < rows; at++) {
		for (size_t i = 0; i < keys->len; i++) {
			const void *value = (const void *)p->rows->groups.items[at]->values[i];
			const struct function_key *function = value;

			if (sort_keys[keys->items[i]].type == VALUE_FUNCTION) {
				*array_push(&p->names) = function->function;
				*array_push(&p->paths) = function->dso;
			} else if (sort_keys[keys->items[i]].type == VALUE_TEXT) {
				*array_push(&p->names) = value;
				*array_push(&p->paths) = value;
			}
		}
	}
}

static bool shows_any_row(const struct printer *p, const struct grouping *rows)
{
	array_for_each (row, &rows->groups) {
		if (report_shows_row(p->q, &p->options, rows, *row, 0))
			return true;
	}
	return false;
}

static void print_table(struct printer *p, const struct grouping *rows)
{
	char align[KEY_COUNT + 32] = "";
	uint64_t rest = 0;
	size_t shown = 0;

	if (!rows->groups.len)
		return;
	p->rows = rows;
	p->table = (struct table){ .align = align };
	note_names(p);
	add_row(p, rows->groups.items[0], true);
	memset(memset(align, 'l', p->table.cells.len), 'r', p->number_columns);
	putc('\n', p->out);
	array_for_each (row, &rows->groups) {
		if (!report_shows_row(p->q, &p->options, rows, *row, shown)) {
			rest += (*row)->sums[SUM_SAMPLES];
			continue;
		}
		add_row(p, *row, false);
		if (++shown % ROWS_AT_ONCE == 0)
			table_flush(&p->table, p->out);
	}
	if (shown < rows->groups.len) {
		for (size_t i = 0; i < p->number_columns; i++)
			table_cell(&p->table, "%s",
				   i == p->samples_column ? format_count(rest).text : "");
		table_cell(&p->table, "%s more", format_count(rows->groups.len - shown).text);
	}
	table_print(&p->table, p->out);
	if (rows->has_footprints) {
		char *coverage = query_describe_coverage(p->q);

		fprintf(p->out, "%s\n", coverage);
		free(coverage);
	}
}

/* If the processes do not fit, those of one program share a row, under the id of the largest. */
static void print_processes(struct printer *p)
{
	const struct grouping *processes = &p->q->parts[PART_ROWS];
	struct grouping programs = { processes->keys };
	struct map first_ids = { 0 }; /* by name, plus one */
	bool fit = processes->groups.len <= p->options.top;

	array_for_each (each, &processes->groups) {
		uint64_t values[] = { (*each)->values[0], (*each)->values[1] },
			 name = (uintptr_t)(*each)->name;
		struct group *row;

		if (!fit && name && map_get(&first_ids, name))
			values[0] = map_get(&first_ids, name) - 1;
		map_put(&first_ids, name, MAX(values[0] + 1, 1));
		row = grouping_find_or_add(&programs, values);
		group_add_sums(row, *each);
		latencies_merge(&row->costs, &(*each)->costs);
		map_put(&p->process_counts, (uintptr_t)row,
			map_get(&p->process_counts, (uintptr_t)row) + 1);
	}
	query_rank(p->q, &programs);
	print_table(p, &programs);
	map_free(&p->process_counts);
	map_free(&first_ids);
	grouping_free(&programs);
}

static void print_title(FILE *out, const struct query *q)
{
	const struct grouping *totals = &q->parts[PART_TOTAL];
	const struct group *total = totals->groups.len == 1 ? totals->groups.items[0] : NULL;
	uint64_t samples = 0;

	array_for_each (g, &totals->groups)
		samples += (*g)->sums[SUM_SAMPLES];
	title_print(out, &q->title);
	fprintf(out, "   %s %s%s", format_count(samples).text,
		q->only_faults && totals->groups.len <= 1 ? "fault" : "sample", plural(samples));
	if (totals->groups.len > 1)
		fprintf(out, " of %zu events", totals->groups.len);
	if (total && !q->only_faults) {
		fputs(" of ", out);
		text_print(out, (const char *)total->values[0]);
	}
	if (total && q->has_latency && !total->in_cycles && q->has_faults)
		fprintf(out, " (%s major)   %s in faults",
			format_count(total->sums[SUM_MAJOR]).text,
			format_duration(total->sums[SUM_COST]).text);
	if (total && q->has_populated)
		fprintf(out, "   %s%s populated", populated_prefix(total),
			group_populated_source(total)
				? format_memory(total->sums[SUM_POPULATED]).text
				: "-");
	if (q->lost_samples)
		fprintf(out, "   %s lost",
			format_percent(q->lost_samples, q->samples + q->lost_samples).text);
	fputs(!q->complete			    ? "   INCOMPLETE\n"
	      : q->lost_samples || q->has_shortfall ? "\n"
						    : "   none lost\n",
	      out);
}

static bool has_major_faults(const struct query *q)
{
	uint64_t major = 0;

	array_for_each (total, &q->parts[PART_TOTAL].groups)
		major += (*total)->sums[SUM_MAJOR];
	return major >= MANY_MAJOR_FAULTS;
}

/* A hint offers only what would work on this recording, or on a new one of the same target. */
static void print_hints(FILE *out, const struct query *q)
{
	bool has_time = q->has_latency || q->has_weights;

	fprintf(out, "\nMore: %s--sort sym|line|tid%s   ", q->has_um ? "--um   " : "",
		q->has_addresses ? "|object|page" : "");
	if (q->has_latency && !q->survey.wants_slowest)
		fputs("--faults   ", out);
	if (has_time || q->has_populated)
		fprintf(out, "--by %s   ",
			!q->has_populated ? "time"
			: has_time	  ? "time|bytes"
					  : "bytes");
	fputs(q->has_stacks ? "-g for callers   --children   --tree top-down\n"
			    : "record with -g for callers\n",
	      out);
	if (q->has_addresses && q->is_of_command && !q->parts[PART_OBJECTS].keys.len)
		fputs("To see which allocations fault, record with --alloc.\n", out);
	if (q->has_latency && !q->has_populated && has_major_faults(q))
		fputs("To see the bytes read from disk, and the time in reclaim, record with "
		      "--populated, as root.\n",
		      out);
	if (q->lacks_latency)
		fputs("These faults have no latency, because -e replaced the default events. "
		      "--latency keeps them.\n",
		      out);
}

/* The rarest cause may be the costliest, so every one is shown unless @top says otherwise. */
static void print_causes(struct printer *p, size_t top)
{
	const struct grouping *causes = &p->q->parts[PART_CAUSES];
	size_t of_other_tables = p->options.top;

	/* A recording without completions tells the kind of memory, and little of the causes. */
	if (!p->q->has_latency || !causes->groups.len) {
		print_table(p, &p->q->parts[PART_KINDS]);
		return;
	}
	p->options.top = top;
	print_table(p, causes);
	p->options.top = of_other_tables;
}

static void print_overview(struct printer *p)
{
	const struct query *q = p->q;
	const struct grouping *parts = q->parts;
	struct report_options asked = p->options;

	if (q->survey.is_cut)
		fprintf(p->out,
			"Findings are from the first %s samples alone. --faults reads all.\n",
			format_count(q->survey.max_samples).text);
	findings_print(p->out, &q->findings);
	p->options = (struct report_options){ 0 };
	if (q->shows_event)
		print_table(p, &parts[PART_TOTAL]);
	p->options = asked;
	p->options.top = asked.top ? asked.top : OVERVIEW_ROWS;
	if (parts[PART_HOSTS].groups.len > parts[PART_TOTAL].groups.len)
		print_table(p, &parts[PART_HOSTS]);
	print_processes(p);
	print_table(p, &parts[PART_CODE]);
	if (q->has_addresses)
		print_table(p, &parts[parts[PART_OBJECTS].keys.len ? PART_OBJECTS : PART_MAPPINGS]);
	print_table(p, &parts[PART_MARKERS]);
	if (q->has_addresses && q->has_faults)
		print_causes(p, asked.top);
	if (q->has_weights)
		print_table(p, &parts[PART_LEVELS]);
	slow_faults_print(p->out, &q->survey.slowest);
	print_hints(p->out, q);
}

void report_print_text(FILE *out, const struct query *q, const struct report_options *o)
{
	struct printer p = { .out = out, .q = q, .options = *o };

	print_title(out, q);
	if (!q->parts[PART_TOTAL].groups.len)
		fputs(q->samples ? "\nNo sample passes the filters.\n"
				 : "\nThe recording has no samples.\n",
		      out);
	else if (q->is_overview)
		print_overview(&p);
	else if (!shows_any_row(&p, &q->parts[PART_ROWS]))
		fputs("\nNo row passes the filters.\n", out);
	else
		print_table(&p, &q->parts[PART_ROWS]);
	if (q->gpu.devices.len)
		gpu_print_overview(out, &q->gpu, o->top ? o->top : OVERVIEW_ROWS);
	array_for_each (note, &q->notes) {
		putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
	array_free(&p.names);
	array_free(&p.paths);
	buffer_free(&p.cell);
}
