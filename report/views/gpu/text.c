#include "base/text.h"
#include "report/views/gpu/code.h"
#include "report/views/gpu/print.h"

#define ROWS_SHOWN 10
#define GAPS_SHOWN 5
#define ACTIVITIES_SHOWN 4

static const struct {
	const char *heading, *align;
} tables[GPU_TABLES] = {
	[GPU_KERNELS] = { "time\tshare\tlaunches\tmean\tlongest\tkernel", "rrrrrl" },
	[GPU_COPIES] = { "time\tcount\tbytes\tbandwidth\tpageable\tcopy", "rrrrrl" },
	[GPU_CALLS] = { "time\tshare\tcalls\tmean\tlongest\tCUDA call", "rrrrrl" },
	[GPU_WAITS] = { "time\tshare\twaits\tmean\tlongest\tsynchronisation", "rrrrrl" },
	[GPU_RANGES] = { "GPU time\tshare\tlaunches\tmean\tlongest\tlaunched in range", "rrrrrl" },
	[GPU_LAUNCHES] = { "time\tshare\tlaunches\tmean\tlongest\tlaunched by", "rrrrrl" },
	[GPU_MEMORY] = { "peak\tallocations\tin all\tmemory", "rrrl" },
	[GPU_IDLE_CPU] = { "time\tof idle\tcount\twhile a GPU was idle, the CPU was", "rrrl" },
};

static void put_activity(struct buffer *text, const struct gpu_row *row)
{
	buffer_printf(text, "%s ",
		      !strcmp(row->activity, "call")	 ? "in the call"
		      : !strcmp(row->activity, "range")	 ? "in the range"
		      : !strcmp(row->activity, "faults") ? "faulting in"
							 : "running");
	put_short_name(text, row->name, "[unknown]");
}

static void add_name(struct table *t, const struct gpu_row *row)
{
	struct buffer text = { 0 };

	if (row->stack) {
		put_short_name(&text, row->stack->code, NULL);
		buffer_printf(&text, ": ");
	}
	if (row->activity)
		put_activity(&text, row);
	else
		put_short_name(&text, row->name, "[unknown]");
	if (row->in_graphs)
		buffer_printf(&text, " (%s in graphs)", format_count(row->in_graphs).text);
	if (row->failed)
		buffer_printf(&text, " (%s with an error)", format_count(row->failed).text);
	table_cell(t, "%s", buffer_string(&text));
	table_add_callers(t, NULL, row->stack);
	buffer_free(&text);
}

static void add_copy(struct table *t, const struct gpu_row *row)
{
	table_cell(t, "%s", format_duration(row->time_ns).text);
	table_cell(t, "%s", format_count(row->count).text);
	table_cell(t, "%s", format_memory(row->bytes).text);
	if (row->time_ns)
		table_cell(t, "%.1f GB/s", (double)row->bytes / (double)row->time_ns);
	else
		table_cells(t, "-");
	table_cell(t, "%s",
		   row->pageable_bytes ? format_percent(row->pageable_bytes, row->bytes).text
				       : "-");
}

static void add_row(struct table *t, enum gpu_table table, const struct gpu_row *row,
		    uint64_t whole_ns)
{
	if (table == GPU_COPIES) {
		add_copy(t, row);
	} else if (table == GPU_MEMORY) {
		table_cell(t, "%s", format_memory(row->peak_bytes).text);
		table_cell(t, "%s", format_count(row->count).text);
		table_cell(t, "%s", format_memory(row->bytes).text);
	} else {
		table_cell(t, "%s", format_duration(row->time_ns).text);
		table_cell(t, "%s", format_percent(row->time_ns, whole_ns).text);
		table_cell(t, "%s", format_count(row->count).text);
		if (table != GPU_IDLE_CPU) {
			table_cell(t, "%s", format_duration(row->time_ns / row->count).text);
			table_cell(t, "%s", format_duration(row->max_ns).text);
		}
	}
	add_name(t, row);
}

static uint64_t table_time(const struct gpu_summary *s, enum gpu_table table)
{
	uint64_t ns = 0;

	array_for_each (row, &s->tables[table])
		ns += (*row)->time_ns;
	return ns;
}

static struct gpu_device sum_devices(const struct gpu_summary *s)
{
	struct gpu_device sum = { 0 };

	array_for_each (d, &s->devices) {
		sum.idle_ns += (*d)->idle_ns;
		sum.idle_in_calls_ns += (*d)->idle_in_calls_ns;
		sum.gaps += (*d)->gaps;
	}
	return sum;
}

/* Returns the time of which the table's rows are shares. */
static uint64_t whole_time(const struct gpu_summary *s, enum gpu_table table)
{
	if (table == GPU_IDLE_CPU)
		return sum_devices(s).idle_ns;
	if (table == GPU_RANGES || table == GPU_LAUNCHES)
		return table_time(s, GPU_KERNELS) + table_time(s, GPU_COPIES);
	return table_time(s, table);
}

static void finish_table(FILE *out, struct table *t, size_t rows, size_t top)
{
	if (rows > top)
		table_line(t, "%s more", format_count(rows - top).text);
	putc('\n', out);
	table_print(t, out);
}

static void print_table(FILE *out, const struct gpu_summary *s, enum gpu_table table, size_t top)
{
	const struct gpu_rows *rows = &s->tables[table];
	struct table t = { .align = tables[table].align };
	uint64_t whole_ns = whole_time(s, table);

	if (!rows->len)
		return;
	table_cells(&t, tables[table].heading);
	for (size_t i = 0; i < MIN(rows->len, top); i++)
		add_row(&t, table, rows->items[i], whole_ns);
	finish_table(out, &t, rows->len, top);
}

static void print_devices(FILE *out, const struct gpu_summary *s, size_t top)
{
	struct table t = { .align = "rrrrll" };

	if (!s->devices.len)
		return;
	table_cells(&t, "busy\tidle\tidle share\tgaps\tGPU\tprocess");
	for (size_t i = 0; i < MIN(s->devices.len, top); i++) {
		const struct gpu_device *d = s->devices.items[i];

		table_cell(&t, "%s", format_duration(d->busy_ns).text);
		table_cell(&t, "%s", format_duration(d->idle_ns).text);
		table_cell(&t, "%s", format_percent(d->idle_ns, d->busy_ns + d->idle_ns).text);
		table_cell(&t, "%s", format_count(d->gaps).text);
		table_cell(&t, "%u %s", d->device, d->name ? d->name : "");
		table_cell(&t, "%u %s", d->pid, d->comm ? d->comm : "");
	}
	finish_table(out, &t, s->devices.len, top);
}

static void add_gap(struct table *t, const struct gpu_gap *gap)
{
	struct buffer text = { 0 };

	table_cell(t, "%s", format_duration(gap->end - gap->start).text);
	table_cell(t, "%.6f", (double)gap->offset_ns / NS_PER_S);
	table_cell(t, "%u", gap->device->device);
	table_cell(t, "%u", gap->tid);
	put_short_name(&text, gap->after, "[unknown]");
	buffer_printf(&text, " -> ");
	put_short_name(&text, gap->before, "[unknown]");
	table_cell(t, "%s", buffer_string(&text));
	for (size_t i = 0; i < MIN(gap->cpu.len, ACTIVITIES_SHOWN); i++) {
		const struct gpu_row *row = gap->cpu.items[i];

		text.len = 0;
		put_activity(&text, row);
		if (row->time_ns)
			table_line(t, DETAIL "%s %s", format_duration(row->time_ns).text,
				   buffer_string(&text));
		else
			table_line(t, DETAIL "seen %s time%s %s", format_count(row->count).text,
				   plural(row->count), buffer_string(&text));
	}
	if (gap->stack)
		table_line(t, DETAIL "ended by a launch from %.80s", gap->stack->code);
	buffer_free(&text);
}

static void print_idle(FILE *out, const struct gpu_summary *s, size_t top)
{
	struct gpu_device all = sum_devices(s);
	struct table t = { .align = "rrrrl" };
	size_t shown = MIN(s->gaps.len, top ? top : GAPS_SHOWN);

	if (!all.gaps)
		return;
	print_table(out, s, GPU_IDLE_CPU, top ? top : ROWS_SHOWN);
	if (s->tables[GPU_CALLS].len)
		fprintf(out,
			"For %s of the idle time, the thread that launched the next work was in no "
			"CUDA call.\n",
			format_percent(all.idle_ns - MIN(all.idle_in_calls_ns, all.idle_ns),
				       all.idle_ns)
				.text);
	table_cells(&t, "idle gap\tat second\tGPU\tthread\tbetween");
	for (size_t i = 0; i < shown; i++)
		add_gap(&t, &s->gaps.items[i]);
	finish_table(out, &t, all.gaps, shown);
}

void gpu_print_overview(FILE *out, const struct gpu_summary *s, size_t top)
{
	print_devices(out, s, top);
	print_table(out, s, GPU_KERNELS, top);
	print_table(out, s, GPU_COPIES, top);
	fputs("For CUDA calls, and what the CPU did while the GPU was idle: --gpu\n", out);
}

void gpu_print_text(FILE *out, const struct gpu_query *q, size_t top)
{
	const struct gpu_summary *s = &q->gpu;
	uint64_t kernels = 0;

	array_for_each (row, &s->tables[GPU_KERNELS])
		kernels += (*row)->count;
	title_print(out, &q->title);
	fprintf(out, "   %s kernel%s%s\n", format_count(kernels).text, plural(kernels),
		!q->complete			  ? "   INCOMPLETE"
		: q->has_gpu && !q->lacks_samples ? "   none lost"
						  : "");
	if (!s->work && !s->tables[GPU_CALLS].len)
		fputs(q->has_gpu ? "\nNo GPU work passes the filters.\n"
				 : "\nThere is no GPU work.\n",
		      out);
	print_devices(out, s, top ? top : ROWS_SHOWN);
	for (int table = 0; table < GPU_IDLE_CPU; table++)
		print_table(out, s, table, top ? top : ROWS_SHOWN);
	print_idle(out, s, top);
	array_for_each (note, &q->notes) {
		if (note == q->notes.items)
			putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
}
