#include "report/top/interval.h"

#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "read/ledger/ledger.h"
#include "report/group/group_by.h"
#include "report/title.h"
#include "report/views/short_names.h"

/* The figures of a row take about this many columns. */
#define FIGURE_COLUMNS 55
#define LEAST_NAME_COLUMNS 24

const char *const top_view_names[TOP_VIEWS] = { "processes", "programs", "code", "causes" };
const char *const top_order_names[TOP_ORDERS] = { "faults", "time", "major" };

static const enum sort_key view_keys[TOP_VIEWS] = { KEY_PID, KEY_PROGRAM, KEY_SYM, KEY_CAUSE };
static const enum measure order_measures[TOP_ORDERS] = { SUM_SAMPLES, SUM_COST, SUM_MAJOR };

static void take_ledger(struct interval *v, const struct recording *r)
{
	struct ledger ledger;

	ledger_make(&ledger, r);
	v->title = intern_string(&v->pool, title_of(r));
	v->start_realtime_ns = r->meta.start.realtime_ns;
	v->elapsed_ns = MAX(ledger.elapsed_ns, 1);
	v->samples = ledger.samples;
	v->lost_samples = ledger.lost_samples;
	v->sideband_lost = ledger.sideband_lost;
	v->has_shortfall = ledger.unaccounted || !recording_is_complete(r);
	if (r->meta.part > v->part) {
		v->skipped_parts += r->meta.part - v->part - 1;
		v->all_lost_samples += ledger.lost_samples;
		v->part = r->meta.part;
	}
	ledger_free(&ledger);
}

static void free_rows(struct interval *v)
{
	grouping_free(&v->rows);
	grouping_free(&v->total);
	intern_free(&v->pool);
}

int interval_read(struct interval *v, int fd, enum top_view view, struct error *err)
{
	char *path = xasprintf("/proc/self/fd/%d", fd);
	struct filter filter = { 0 };
	struct file_queue files;
	struct analysis a;
	int rc;

	free_rows(v);
	v->view = view;
	v->rows = (struct grouping){ .keys = { 1, { view_keys[view] } } };
	v->total = (struct grouping){ .keys = { 1, { KEY_EVENT } } };
	file_queue_init(&files, (const char *[]){ path }, 1);
	rc = analysis_open_next(&a, &files, &v->pool, NULL, err);
	rc = rc ? rc : filter_bind(&filter, a.r, err);
	if (!rc) {
		take_ledger(v, a.r);
		a.past = &v->past;
		group_by_recording(&a, &filter, (struct grouping *[]){ &v->rows, &v->total }, 2);
	}
	analysis_close(&a);
	file_queue_free(&files);
	free(path);
	return rc;
}

void interval_free(struct interval *v)
{
	free_rows(v);
	causes_past_free(&v->past);
}

/* Whatever happened at all has a rate of at least 1. */
static uint64_t per_second(const struct interval *v, uint64_t amount)
{
	uint64_t rate = ((unsigned __int128)amount * NS_PER_S + v->elapsed_ns / 2) / v->elapsed_ns;

	return MAX(rate, amount > 0);
}

static void print_heading(FILE *out, const struct interval *v, const struct group *total)
{
	time_t end = (time_t)((v->start_realtime_ns + v->elapsed_ns) / NS_PER_S);
	char clock[16] = "";
	struct tm local;

	if (localtime_r(&end, &local))
		strftime(clock, sizeof(clock), "%T", &local);
	fprintf(out, "umrec top at %s: ", clock);
	text_print(out, v->title ? v->title : "");
	fprintf(out, "\n%s fault%s in %s; lost %s samples (%s), and %s since the start\n",
		format_count(total->sums[SUM_SAMPLES]).text, plural(total->sums[SUM_SAMPLES]),
		format_duration(v->elapsed_ns).text, format_count(v->lost_samples).text,
		format_percent(v->lost_samples, v->samples + v->lost_samples).text,
		format_count(v->all_lost_samples).text);
}

/* Prints to @out unless it is NULL, and returns the number of lines. */
static size_t print_notes(FILE *out, const struct interval *v)
{
	char *skipped = xasprintf("top fell behind, and has left out %s interval%s.",
				  format_count(v->skipped_parts).text, plural(v->skipped_parts));
	const char *notes[] = {
		v->lost_samples ? "Rows with >= may have lost samples. A larger -m loses fewer."
				: NULL,
		v->has_shortfall ? "Some faults were counted but not sampled, so no row has them."
				 : NULL,
		v->sideband_lost ? "Side-band records were lost, so names may be missing or stale."
				 : NULL,
		v->skipped_parts ? skipped : NULL,
		v->view == VIEW_CAUSES && v->past.unseen_until
			? "This view missed earlier faults, so an older process's new pages are "
			  "unknown."
			: NULL,
	};
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
		count += notes[i] != NULL;
		if (notes[i] && out)
			fprintf(out, "%s\n", notes[i]);
	}
	free(skipped);
	return count;
}

/* These are the heading's two, an empty one, the columns' names, the total and the rest's count. */
size_t interval_other_lines(const struct interval *v)
{
	return 6 + print_notes(NULL, v);
}

static void add_figures(struct table *t, const struct interval *v, const struct group *g,
			const struct group *total, enum measure by)
{
	static const unsigned int percentiles[] = { 50, 99 };

	table_cell(t, "%s%s", g->lower_bound ? ">= " : "",
		   format_count(per_second(v, g->sums[SUM_SAMPLES])).text);
	table_cell(t, "%s", format_percent(g->sums[by], total->sums[by]).text);
	table_cell(t, "%s", format_count(per_second(v, g->sums[SUM_MAJOR])).text);
	table_cell(t, "%s",
		   g->costs.count ? format_duration(per_second(v, g->sums[SUM_COST])).text : "-");
	for (size_t i = 0; i < ARRAY_LEN(percentiles); i++) {
		uint64_t ns = latencies_percentile(&g->costs, percentiles[i]);

		table_cell(t, "%s", g->costs.count ? format_duration(ns).text : "-");
	}
}

static const char *name_of(const struct interval *v, const struct group *g)
{
	const char *name = v->view == VIEW_PROCESSES ? g->name : (const char *)g->values[0];

	if (v->view == VIEW_CODE)
		name = ((const struct function_key *)g->values[0])->function;
	return name ? name : "[unknown]";
}

static const char *binary_of(const struct interval *v, const struct group *g)
{
	return v->view == VIEW_CODE ? ((const struct function_key *)g->values[0])->dso : NULL;
}

static void add_rows(struct table *t, const struct interval *v, size_t count,
		     const struct group *total, enum measure by, size_t name_bytes)
{
	struct name_column names = { 0 }, paths = { 0 };
	struct buffer cell = { 0 };

	for (size_t i = 0; i < count; i++) {
		*array_push(&names) = name_of(v, v->rows.groups.items[i]);
		*array_push(&paths) = binary_of(v, v->rows.groups.items[i]);
	}
	for (size_t i = 0; i < count; i++) {
		const struct group *g = v->rows.groups.items[i];

		add_figures(t, v, g, total, by);
		cell.len = 0;
		if (v->view == VIEW_PROCESSES)
			buffer_printf(&cell, "%d ", (int32_t)g->values[0]);
		short_name(&cell, &names, names.items[i], name_bytes);
		if (paths.items[i])
			buffer_printf(&cell, " (%s)", short_path(&paths, paths.items[i]));
		table_cell(t, "%s", buffer_string(&cell));
	}
	buffer_free(&cell);
	array_free(&names);
	array_free(&paths);
}

void interval_print(FILE *out, struct interval *v, enum top_order order, size_t max_rows,
		    size_t columns)
{
	static const struct group none;
	const struct group *total = v->total.groups.len ? v->total.groups.items[0] : &none;
	size_t count = MIN(v->rows.groups.len, max_rows), rest = v->rows.groups.len - count;
	size_t room = MAX(columns, FIGURE_COLUMNS + LEAST_NAME_COLUMNS) - FIGURE_COLUMNS;
	enum measure by = order_measures[order];
	struct table t = { .align = "rrrrrrl" };

	grouping_rank(&v->rows, by, NULL);
	print_heading(out, v, total);
	print_notes(out, v);
	fputc('\n', out);
	table_cell(&t, "faults/s");
	table_cell(&t, "%% %s", top_order_names[order]);
	table_cells(&t, "major/s\ttime/s\tp50\tp99");
	table_cell(&t, "%s", top_view_names[v->view]);
	add_figures(&t, v, total, total, by);
	table_cell(&t, "[all]");
	add_rows(&t, v, count, total, by, columns ? room : SIZE_MAX);
	table_print(&t, out);
	if (rest)
		fprintf(out, "and %s more row%s\n", format_count(rest).text, plural(rest));
}
