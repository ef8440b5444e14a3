#include "report/views/heap_print.h"

#include "base/text.h"
#include "report/views/fields.h"
#include "report/views/gpu/code.h"

#define SCHEMA_VERSION 1
#define SITES_IN_TEXT 10
#define STACKS_IN_TEXT 5 /* with -g */
#define STACKS_IN_JSON 3

static const char *const keys[HEAP_MEASURES] = {
	[HEAP_PEAK_BYTES] = "peak_bytes",
	[HEAP_LEAKED_BYTES] = "leaked_bytes",
	[HEAP_TEMPORARY] = "temporary",
	[HEAP_ALLOCATIONS] = "allocations",
	[HEAP_ALLOCATED_BYTES] = "allocated_bytes",
	[HEAP_LEAKED_BLOCKS] = "leaked_blocks",
};

static const struct section {
	const char *heading, *column;
	enum heap_measure measure;
	figure_fn *format;
} sections[] = {
	{ "Who held the peak", "at peak", HEAP_PEAK_BYTES, format_memory },
	{ "Leaked: never freed", "leaked", HEAP_LEAKED_BYTES, format_memory },
	{ "Short-lived: freed by the thread's very next call", "temporary", HEAP_TEMPORARY,
	  format_count },
};

static void add_stacks(struct table *t, const struct heap_site *site, const struct section *s,
		       size_t most)
{
	struct heap_stacks all = heap_rank_stacks(site, s->measure);

	for (size_t i = 0; i < MIN(all.len, most) && all.items[i]->sums[s->measure]; i++) {
		uint64_t amount = all.items[i]->sums[s->measure];

		table_add_callers(t,
				  amount == site->sums[s->measure] ? NULL : s->format(amount).text,
				  all.items[i]->stack);
	}
	array_free(&all);
}

static void add_site(struct table *t, const struct heap_usage *u, const struct heap_site *site,
		     const struct section *s)
{
	struct buffer name = { 0 };

	put_short_name(&name, site->name, "[unknown]");
	table_cell(t, "%s", s->format(site->sums[s->measure]).text);
	table_cell(t, "%s", format_percent(site->sums[s->measure], u->sums[s->measure]).text);
	table_cell(t, "%s", format_count(site->sums[HEAP_ALLOCATIONS]).text);
	table_cell(t, "%s", format_memory(site->sums[HEAP_ALLOCATED_BYTES]).text);
	table_cell(t, "%s",
		   u->has_faults ? format_memory(site->footprint.touched_bytes).text : "-");
	table_cell(t, "%s", buffer_string(&name));
	buffer_free(&name);
}

static void print_section(FILE *out, const struct heap_usage *u, const struct section *s,
			  const struct heap_print_options *o)
{
	struct heap_sites all = heap_rank_sites(u, s->measure);
	struct table t = { .align = "rrrrrl", .indent = 2 };
	uint64_t rest = u->sums[s->measure];
	size_t shown = 0, others = 0;

	fprintf(out, "\n%s\n", s->heading);
	table_cells(&t, s->column);
	table_cells(&t, "% of all\tallocations\tallocated\ttouched\tsite");
	for (; shown < MIN(all.len, o->top ? o->top : SITES_IN_TEXT) &&
	       all.items[shown]->sums[s->measure];
	     shown++) {
		add_site(&t, u, all.items[shown], s);
		add_stacks(&t, all.items[shown], s, o->all_stacks ? STACKS_IN_TEXT : 1);
		rest -= all.items[shown]->sums[s->measure];
	}
	while (shown + others < all.len && all.items[shown + others]->sums[s->measure])
		others++;
	if (others) {
		table_cell(&t, "%s", s->format(rest).text);
		table_cell(&t, "%s", format_percent(rest, u->sums[s->measure]).text);
		table_cells(&t, "\t\t");
		table_cell(&t, "%s more", format_count(others).text);
	}
	table_print(&t, out);
	array_free(&all);
}

void heap_print_text(FILE *out, const struct heap_usage *u, const struct heap_print_options *o)
{
	const uint64_t *sums = u->sums;

	title_print(out, &u->title);
	fprintf(out, "\nThe heap peaked at %s, after %s. %s leaked, in %s block%s.\n",
		format_memory(sums[HEAP_PEAK_BYTES]).text, format_duration(u->peak_time_ns).text,
		format_memory(sums[HEAP_LEAKED_BYTES]).text,
		format_count(sums[HEAP_LEAKED_BLOCKS]).text, plural(sums[HEAP_LEAKED_BLOCKS]));
	fprintf(out, "%s allocation%s, %s of them temporary, asked for %s.",
		format_count(sums[HEAP_ALLOCATIONS]).text, plural(sums[HEAP_ALLOCATIONS]),
		format_count(sums[HEAP_TEMPORARY]).text,
		format_memory(sums[HEAP_ALLOCATED_BYTES]).text);
	if (u->has_faults)
		fprintf(out, " Faults touched %s of that.", format_memory(u->touched_bytes).text);
	putc('\n', out);
	for (const struct section *s = sections; s < sections + ARRAY_LEN(sections); s++) {
		if (sums[s->measure])
			print_section(out, u, s, o);
	}
	array_for_each (note, &u->notes) {
		putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
}

static void put_sums(struct fields *f, const uint64_t *sums)
{
	for (int m = 0; m < HEAP_MEASURES; m++)
		field_count(f, keys[m], sums[m]);
}

static void put_stacks(struct fields *f, const struct heap_site *site, size_t most)
{
	struct heap_stacks all = heap_rank_stacks(site, HEAP_PEAK_BYTES);

	json_begin_array(&f->json, "stacks");
	for (size_t i = 0; i < MIN(all.len, most); i++) {
		fields_begin(f);
		put_sums(f, all.items[i]->sums);
		json_put_cpu_stack(&f->json, all.items[i]->stack);
		fields_end(f);
	}
	json_end_array(&f->json);
	array_free(&all);
}

static void put_site(struct fields *f, const struct heap_usage *u, const struct heap_site *site,
		     const struct heap_print_options *o)
{
	fields_begin(f);
	field_string(f, "site", site->name);
	put_sums(f, site->sums);
	field_count(f, "touched_bytes", u->has_faults ? site->footprint.touched_bytes : UNKNOWN);
	if (f->as == AS_JSON)
		put_stacks(f, site, o->all_stacks ? SIZE_MAX : STACKS_IN_JSON);
	fields_end(f);
}

static void put_sites(struct fields *f, const struct heap_usage *u,
		      const struct heap_print_options *o)
{
	struct heap_sites all = heap_rank_sites(u, HEAP_PEAK_BYTES);

	for (size_t i = 0; i < all.len && (!o->top || i < o->top); i++)
		put_site(f, u, all.items[i], o);
	array_free(&all);
}

void heap_print_json(FILE *out, const struct heap_usage *u, const struct heap_print_options *o)
{
	struct fields f = { AS_JSON, { out } };

	fields_begin(&f);
	field_count(&f, "schema_version", SCHEMA_VERSION);
	field_flag(&f, "complete", u->complete);
	put_sums(&f, u->sums);
	field_count(&f, "touched_bytes", u->has_faults ? u->touched_bytes : UNKNOWN);
	field_count(&f, "peak_time_ns", u->peak_time_ns);
	json_begin_array(&f.json, "rows");
	put_sites(&f, u, o);
	json_end_array(&f.json);
	json_begin_array(&f.json, "notes");
	array_for_each (note, &u->notes)
		json_string(&f.json, NULL, *note);
	json_end_array(&f.json);
	fields_end(&f);
}

void heap_print_csv(FILE *out, const struct heap_usage *u, const struct heap_print_options *o)
{
	put_site(&(struct fields){ AS_HEADING, { out } }, u, &(struct heap_site){ 0 }, o);
	put_sites(&(struct fields){ AS_CSV, { out } }, u, o);
}
