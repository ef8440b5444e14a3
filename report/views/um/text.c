#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "report/views/gpu/code.h"
#include "report/views/um/print.h"

#define ROWS_SHOWN 10
#define SIDES_SHOWN 4

static const char *const directions[UM_DIRECTIONS] = { "to a GPU", "to the CPU", "between GPUs" };

static const struct {
	enum um_cause cause;
	const char *name;
} causes[UM_CAUSES] = {
	{ CAUSE_DEMAND, "demand" },
	{ CAUSE_DRIVER_PREFETCH, "driver prefetch" },
	{ CAUSE_USER_PREFETCH, "user prefetch" },
	{ CAUSE_EVICTION, "eviction" },
	{ CAUSE_ACCESS_COUNTERS, "access counters" },
	{ CAUSE_UNKNOWN, "unknown cause" },
};

static void add_bytes(struct table *t, uint64_t bytes, bool modelled)
{
	table_cell(t, "%s%s", modelled ? "~" : "", bytes ? format_memory(bytes).text : "-");
}

static void add_faults(struct table *t, uint64_t faults, uint64_t timed, uint64_t stall_ns)
{
	table_cell(t, "%s", format_count(faults).text);
	table_cell(t, "%s%s", timed && timed < faults ? ">= " : "",
		   timed ? format_duration(stall_ns).text : "-");
}

static void add_name(struct table *t, enum um_table table, const struct um_row *row)
{
	struct figure count = format_count(row->count);
	struct buffer text = { 0 };

	put_short_name(&text, row->name, table == UM_KERNELS ? "[no kernel]" : "[unknown]");
	if (row->count && table == UM_ALLOCATIONS)
		buffer_printf(&text, " (%s in %s block%s)", format_memory(row->amount).text,
			      count.text, plural(row->count));
	else if (row->count && table == UM_KERNELS)
		buffer_printf(&text, " (%s in %s launch%s)", format_duration(row->amount).text,
			      count.text, row->count == 1 ? "" : "es");
	else if (row->count)
		buffer_printf(&text, " (%s prefetch%s)", count.text, row->count == 1 ? "" : "es");
	table_cell(t, "%s", buffer_string(&text));
	buffer_free(&text);
}

/* Empty if the driver did nothing of the kind. The caller frees it. */
static char *describe_contention(const struct um_figures *f)
{
	struct buffer text = { 0 };

	if (f->thrashes)
		buffer_printf(&text, "thrashing %s time%s", format_count(f->thrashes).text,
			      plural(f->thrashes));
	if (f->throttles)
		buffer_printf(&text, "%sthrottled for %s", text.len ? ", " : "",
			      format_duration(f->throttled_ns).text);
	if (f->remote_maps)
		buffer_printf(&text, "%s%s mapped remotely", text.len ? ", " : "",
			      format_memory(f->remote_mapped_bytes).text);
	return buffer_string(&text);
}

static void add_details(struct table *t, const struct um_figures *f)
{
	char *contention = describe_contention(f);

	for (int way = 0; way < UM_DIRECTIONS; way++) {
		struct buffer line = { 0 };

		for (size_t i = 0; i < ARRAY_LEN(causes); i++) {
			uint64_t bytes = f->migrated_bytes[way][causes[i].cause];

			if (bytes)
				buffer_printf(&line, "%s%s %s", line.len ? ", " : "",
					      format_memory(bytes).text, causes[i].name);
		}
		if (line.len)
			table_line(t, DETAIL "%s: %s", directions[way], buffer_string(&line));
		buffer_free(&line);
	}
	if (*contention)
		table_line(t, DETAIL "%s", contention);
	free(contention);
}

static void add_row(struct table *t, enum um_table table, const struct um_row *row)
{
	const struct um_figures *f = &row->figures;
	const struct um_sizes all = um_figures_sizes(f), *modelled = &f->sizes[SIZE_MODELLED];

	if (table != UM_KERNELS)
		add_faults(t, f->cpu_faults, f->timed_cpu_faults, f->cpu_stall_ns);
	if (table != UM_STACKS)
		add_faults(t, f->gpu_fault_groups, f->gpu_fault_groups, f->gpu_stall_ns);
	add_bytes(t, all.demanded_bytes, modelled->demanded_bytes);
	add_bytes(t, all.extra_bytes, modelled->extra_bytes);
	if (f->is_lower_bound)
		table_cell(t, ">= %s", format_memory(all.first_touch_bytes).text);
	else
		add_bytes(t, all.first_touch_bytes,
			  modelled->first_touch_bytes > f->came_back_bytes);
	add_name(t, table, row);
	table_add_callers(t, NULL, row->stack);
	add_details(t, f);
}

static void print_rows(FILE *out, enum um_table table, const struct um_rows *rows, size_t top)
{
	static const char *const names[UM_TABLES] = { "allocation", "kernel", "CPU code" };
	struct table t = { .align = table == UM_ALLOCATIONS ? "rrrrrrrl" : "rrrrrl" };

	if (!rows->len)
		return;
	if (table != UM_KERNELS)
		table_cells(&t, "CPU faults\tstalled");
	if (table != UM_STACKS)
		table_cells(&t, "GPU faults\tstalled");
	table_cells(&t, "demanded\tcame along\tfirst touch");
	table_cells(&t, names[table]);
	for (size_t i = 0; i < MIN(rows->len, top); i++)
		add_row(&t, table, rows->items[i]);
	if (rows->len > top)
		table_line(&t, "%s more", format_count(rows->len - top).text);
	putc('\n', out);
	table_print(&t, out);
}

static void print_migrations(FILE *out, const struct um_figures *f)
{
	struct table t = { .align = "lrrrrrrr" };
	bool used[UM_CAUSES] = { 0 };
	char *contention = describe_contention(f);

	table_cells(&t, "migrated\tin all");
	for (size_t i = 0; i < ARRAY_LEN(causes); i++) {
		for (int way = 0; way < UM_DIRECTIONS; way++)
			used[i] |= f->migrated_bytes[way][causes[i].cause] > 0;
		table_cells(&t, used[i] ? causes[i].name : "");
	}
	for (int way = 0; way < UM_DIRECTIONS; way++) {
		if (way == BETWEEN_GPUS && !um_figures_migrated(f, way))
			continue;
		table_cells(&t, directions[way]);
		add_bytes(&t, um_figures_migrated(f, way), false);
		for (size_t i = 0; i < ARRAY_LEN(causes); i++) {
			if (used[i])
				add_bytes(&t, f->migrated_bytes[way][causes[i].cause], false);
			else
				table_cells(&t, "");
		}
	}
	if (*contention)
		table_line(&t, "The driver also reported %s.", contention);
	putc('\n', out);
	table_print(&t, out);
	free(contention);
}

static void add_side(struct table *t, const struct bounce_side *side)
{
	struct buffer line = { 0 };

	if (side->processor == DEVICE_CPU)
		buffer_printf(&line, "to the CPU");
	else
		buffer_printf(&line, "to GPU %u", side->processor);
	buffer_printf(&line, ": %s %s ", format_memory(side->bytes).text,
		      side->reason == MOVE_PREFETCH   ? "prefetched by"
		      : side->reason == MOVE_EVICTION ? "evicted for"
						      : "for");
	put_short_name(&line, side->code, "[unknown]");
	table_line(t, DETAIL "%s", buffer_string(&line));
	buffer_free(&line);
}

/* The busiest code of every processor is shown, however little it moved. */
static void add_sides(struct table *t, const struct bounce *b)
{
	for (size_t i = 0; i < b->sides.len; i++) {
		size_t first = 0;

		while (b->sides.items[first].processor != b->sides.items[i].processor)
			first++;
		if (i < SIDES_SHOWN || first == i)
			add_side(t, &b->sides.items[i]);
	}
}

static void print_bounces(FILE *out, const struct bounces *bounces, size_t top)
{
	struct table t = { .align = "rrrlll" };
	bool used[REMEDIES] = { 0 };

	if (!bounces->len) {
		fputs("\nNo range bounces between processors.\n", out);
		return;
	}
	table_cells(&t, "moves\tmigrated\tsize\tbouncing range\tadvice\tallocation");
	for (const struct bounce *b = bounces->items; b < bounces->items + MIN(bounces->len, top);
	     b++) {
		struct buffer name = { 0 };

		put_short_name(&name, b->object, "[unknown]");
		table_cell(&t, "%s", format_count(b->moves).text);
		add_bytes(&t, b->bytes, false);
		add_bytes(&t, b->end - b->start, false);
		table_cell(&t, "0x%" PRIx64 " in pid %u", b->start, b->pid);
		table_cells(&t, remedies[b->remedy].name);
		table_cell(&t, "%s", buffer_string(&name));
		add_sides(&t, b);
		used[b->remedy] = true;
		buffer_free(&name);
	}
	if (bounces->len > top)
		table_line(&t, "%s more", format_count(bounces->len - top).text);
	putc('\n', out);
	table_print(&t, out);
	for (int remedy = 0; remedy < REMEDIES; remedy++) {
		if (used[remedy])
			fprintf(out, "%s: %s\n", remedies[remedy].name, remedies[remedy].advice);
	}
}

static void print_title(FILE *out, const struct um_usage *u)
{
	const struct um_figures *f = &u->total;

	title_print(out, &u->title);
	if (u->has_records)
		fprintf(out, "   %s CPU fault%s   %s GPU fault%s", format_count(f->cpu_faults).text,
			plural(f->cpu_faults), format_count(f->gpu_fault_groups).text,
			plural(f->gpu_fault_groups));
	if (f->gpu_fault_groups != f->gpu_faults)
		fprintf(out, " in %s batch%s", format_count(f->gpu_faults).text,
			f->gpu_faults == 1 ? "" : "es");
	fputs(!u->complete			    ? "   INCOMPLETE\n"
	      : u->has_records && !u->lacks_samples ? "   none lost\n"
						    : "\n",
	      out);
}

static void print_sources(FILE *out, const struct um_figures *f)
{
	fprintf(out,
		"\nFault sizes: %s measured from their copies, %s measured by --populated, %s "
		"modelled.\nA figure with ~ is partly or wholly modelled by the driver's rule. All "
		"others are measured.\n",
		format_count(f->sizes[SIZE_COPIES].faults).text,
		format_count(f->sizes[SIZE_POPULATED].faults).text,
		format_count(f->sizes[SIZE_MODELLED].faults).text);
}

void um_print_text(FILE *out, const struct um_usage *u, size_t top)
{
	const struct um_figures *f = &u->total;
	bool has_any = um_figures_faults(f) || f->migrations || f->thrashes || f->throttles ||
		       f->remote_maps;

	top = top ? top : ROWS_SHOWN;
	print_title(out, u);
	if (has_any)
		print_migrations(out, f);
	else
		fputs(u->has_records ? "\nNo unified-memory record passes the filters.\n"
				     : "\nThere are no unified-memory records.\n",
		      out);
	for (int table = 0; table < UM_TABLES; table++)
		print_rows(out, table, &u->tables[table], top);
	if (has_any) {
		print_bounces(out, &u->bounces, top);
		print_sources(out, f);
	}
	array_for_each (note, &u->notes) {
		if (note == u->notes.items)
			putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
}
