#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "format/shortfall.h"
#include "report/title.h"
#include "report/views/stats.h"

#define WORST_SHOWN 5
#define FEW_CPUS 8
#define STRIP_CELLS 50

static double seconds(const struct ledger *l, uint64_t time)
{
	return (double)recording_offset(l->r, time) / NS_PER_S;
}

static void print_title(FILE *out, const struct ledger *l)
{
	const struct recording *r = l->r;
	struct table t = { .align = "lllll" };

	table_cell(&t, "%s", r->name);
	table_cell(&t, "%.60s", r->meta.command ? title_of(r) : "");
	if (r->status.command_ended)
		table_cell(&t, "exit %u", r->status.exit_status);
	else
		table_cells(&t, "");
	table_cell(&t, "%s", format_duration(l->elapsed_ns).text);
	table_cell(&t, "host %s, Linux %s, %zu CPU%s",
		   r->meta.hostname ? r->meta.hostname : "unknown",
		   r->meta.kernel ? r->meta.kernel : "unknown", l->cpus.len, plural(l->cpus.len));
	table_print(&t, out);
}

static void print_file(FILE *out, const struct ledger *l)
{
	const struct recording *r = l->r;
	bool user_only = true;

	if (recording_is_complete(r))
		fputs("File      complete, no damage", out);
	else
		fprintf(out, "File      %s, %s damaged chunk%s",
			r->status.finished ? "finished"
			: r->is_growing	   ? "STILL BEING RECORDED"
					   : "UNFINISHED",
			format_count(r->damaged_chunks).text, plural(r->damaged_chunks));
	fprintf(out, ", %s (%s raw)\nScope     ", format_file_size(r->file_bytes).text,
		format_file_size(r->raw_bytes).text);
	array_for_each (e, &r->meta.events)
		user_only &= e->attr.exclude_kernel;
	text_print(out, r->meta.target ? r->meta.target : "not recorded");
	if (r->meta.part > 1)
		fprintf(out, ", from part %u of a longer run", r->meta.part);
	fprintf(out, "; %s\n", user_only ? "user mode only" : "user and kernel mode");
	array_for_each (e, &r->meta.events) {
		if (!e->filter)
			continue;
		fputs("Filter    ", out);
		text_print(out, e->name);
		fputs(" counts only ", out);
		text_print(out, e->filter);
		putc('\n', out);
	}
	fprintf(out, "Records   %s SAMPLE, %s LOST, %s THROTTLE\n\n", format_count(l->samples).text,
		format_count(l->lost_records).text, format_count(l->throttle_records).text);
}

static void add_remark(struct table *t, const struct ledger_event *e)
{
	const struct perf_event_attr *attr = &e->event->attr;
	int64_t unaccounted;

	if (e->sum.evicted)
		table_cells(t, "pinned, and lost its counter to another event");
	else if (shortfall_is_multiplexed(e->event, &e->sum))
		table_cell(t, "MULTIPLEXED: ran %s of its time",
			   format_percent(e->sum.running_ns, e->sum.due_ns).text);
	else if (ledger_unaccounted(e->event, &e->sum, &unaccounted) && unaccounted)
		table_cell(t, "%" PRId64 " UNACCOUNTED", unaccounted);
	else if (ledger_unaccounted(e->event, &e->sum, &unaccounted))
		table_cells(t, e->sum.period > e->sum.samples ? "counted = sum of periods"
							      : "counted = kept + lost");
	else if (e->sum.counted == UNKNOWN && e->checkpointed && e->checkpointed != UNKNOWN)
		table_cell(t, "%s at the last checkpoint", format_count(e->checkpointed).text);
	else if (attr->freq)
		table_cell(t, "sampled at %s Hz", format_count(attr->sample_freq).text);
	else if (attr->sample_period > 1)
		table_cell(t, "sampled 1 in %s", format_count(attr->sample_period).text);
	else if (event_borrows_samples(e->event))
		table_cells(t, "read at its leader's samples");
	table_end_row(t);
}

void stats_add_kept_and_lost(struct table *t, uint64_t kept, uint64_t lost)
{
	table_cell(t, "%s", format_count(kept).text);
	table_cell(t, "%s", format_count(lost).text);
	table_cell(t, "%s", lost && lost != UNKNOWN ? format_percent(lost, kept + lost).text : "");
}

void stats_add_event(struct table *t, const struct ledger_event *e)
{
	table_cell(t, "%s%s", e->event->role == ROLE_SAMPLES ? "" : "  ", e->event->name);
	table_cell(t, "%s", format_count(e->sum.counted).text);
	stats_add_kept_and_lost(t, e->sum.samples, entry_lost(&e->sum));
	add_remark(t, e);
}

static void add_rusage(struct table *t, const struct ledger *l)
{
	const struct ledger_event *faults = ledger_faults(l);

	if (l->rusage_faults == UNKNOWN || !faults)
		return;
	table_cell(t, "rusage says");
	table_cell(t, "%s", format_count(l->rusage_faults).text);
	table_cells(t, "\t\t");
	if (!l->r->meta.command_is_target)
		table_cells(t, "for the whole command, which is not what was recorded");
	else if (l->rusage_faults > faults->sum.counted)
		table_cell(t, "%s more: %s%sprefaulted or before exec",
			   format_count(l->rusage_faults - faults->sum.counted).text,
			   l->r->status.ring_faults ? "umrec's rings, " : "",
			   faults->event->attr.exclude_kernel ? "kernel mode, " : "");
	table_end_row(t);
}

static void print_events(FILE *out, const struct ledger *l)
{
	struct table t = { .align = "lrrrrl" };

	table_cells(&t, "event\tcounted\tkept\tlost\t\t");
	array_for_each (e, &l->events) {
		if (e->event->role != ROLE_SIDEBAND)
			stats_add_event(&t, e);
	}
	table_cells(&t, "side-band\t");
	stats_add_kept_and_lost(&t, l->r->sideband_records, l->sideband_lost);
	table_cells(&t, l->sideband_lost ? "some names and mappings are missing" : "");
	add_rusage(&t, l);
	table_print(&t, out);
}

static int compare_cpus(const void *left, const void *right)
{
	const struct ledger_cpu *a = left, *b = right;

	if (a->lost != b->lost)
		return COMPARE(b->lost, a->lost);
	return a->samples != b->samples ? COMPARE(b->samples, a->samples)
					: COMPARE(a->cpu->cpu, b->cpu->cpu);
}

static void print_cpus(FILE *out, const struct ledger *l, bool all)
{
	size_t shown = all || l->cpus.len <= FEW_CPUS ? l->cpus.len : WORST_SHOWN;
	struct table t = { .align = "rrrrrrr" };
	struct ledger_cpu *cpus;

	if (!shown)
		return;
	cpus = xmemdup(l->cpus.items, l->cpus.len * sizeof(*cpus));
	if (shown < l->cpus.len)
		qsort(cpus, l->cpus.len, sizeof(*cpus), compare_cpus);
	table_cells(&t, "cpu\tnode\treader\tkept\tlost\t\tpaused");
	for (const struct ledger_cpu *cpu = cpus; cpu < cpus + shown; cpu++) {
		table_cell(&t, "%u", cpu->cpu->cpu);
		table_cell(&t, "%u", cpu->cpu->node);
		table_cell(&t, "%u", cpu->cpu->reader);
		stats_add_kept_and_lost(&t, cpu->samples, cpu->lost);
		table_cell(&t, "%s", cpu->lossy_ns ? format_duration(cpu->lossy_ns).text : "0");
	}
	putc('\n', out);
	table_print(&t, out);
	if (shown < l->cpus.len)
		fprintf(out, "%zu CPUs that %s: umrec stats --cpus\n", l->cpus.len - shown,
			cpus[shown].lost ? "lost less" : "lost nothing");
	free(cpus);
}

/* Each cell gives the tenths of its time that the worst CPU spent in gaps. */
static void print_strip(FILE *out, const struct ledger *l)
{
	double cell_s = (double)MAX(l->elapsed_ns, 1) / NS_PER_S / STRIP_CELLS;
	double worst[STRIP_CELLS] = { 0 }, own[STRIP_CELLS] = { 0 };
	uint32_t cpu = 0;

	array_for_each (gap, &l->r->gaps) {
		double start = seconds(l, gap->start) / cell_s, end = seconds(l, gap->end) / cell_s;

		if (gap->cpu != cpu)
			memset(own, 0, sizeof(own));
		cpu = gap->cpu;
		for (int i = MIN(start, STRIP_CELLS);
		     gap->kind == GAP_SAMPLES && i < STRIP_CELLS && i <= end; i++) {
			own[i] += MIN(end, i + 1) - MAX(start, i);
			worst[i] = MAX(worst[i], own[i]);
		}
	}
	fputs("          0 s |", out);
	for (int i = 0; i < STRIP_CELLS; i++)
		putc(worst[i] > 0 ? '0' + (int)MIN(MAX(worst[i] * 10, 1), 9) : '.', out);
	fprintf(out, "| %s, tenths lost\n", format_duration(l->elapsed_ns).text);
}

static int compare_losses(const void *a, const void *b)
{
	return COMPARE(((const struct gap *)b)->lost, ((const struct gap *)a)->lost);
}

static void print_gaps(FILE *out, const struct ledger *l, bool all)
{
	size_t count = l->gaps.len, shown = all ? count : MIN(count, WORST_SHOWN);
	struct gap *gaps = xmemdup(l->gaps.items, count * sizeof(*gaps));
	struct table t = { .align = "rrrr", .indent = 10 };

	if (shown < count)
		qsort(gaps, count, sizeof(*gaps), compare_losses);
	table_cells(&t, "cpu\tfrom s\tto s\tlost");
	for (const struct gap *gap = gaps; gap < gaps + shown; gap++) {
		table_cell(&t, "%d", (int32_t)gap->cpu);
		table_cell(&t, "%.3f", seconds(l, gap->start));
		table_cell(&t, "%.3f", seconds(l, gap->end));
		table_cell(&t, "%s", format_count(gap->lost).text);
	}
	table_print(&t, out);
	if (shown < count)
		fprintf(out, "          %s smaller gap%s: umrec stats --gaps\n",
			format_count(count - shown).text, plural(count - shown));
	free(gaps);
}

static void print_unrecorded(FILE *out, const struct ledger *l)
{
	size_t offline = 0;

	if (l->throttle_records)
		fprintf(out, "          throttled %s time%s, %s in all: lower the rate\n",
			format_count(l->throttle_records).text, plural(l->throttle_records),
			format_duration(l->throttled_ns).text);
	array_for_each (gap, &l->r->gaps) {
		if (gap->kind == GAP_OFFLINE && offline++ < WORST_SHOWN)
			fprintf(out,
				"          CPU %u was offline, or just back, from %.3f s to %.3f "
				"s\n",
				gap->cpu, seconds(l, gap->start), seconds(l, gap->end));
	}
	if (offline > WORST_SHOWN)
		fprintf(out, "          %zu more such times: umrec stats --json\n",
			offline - WORST_SHOWN);
	if (l->r->status.unwatched_cpus) {
		fputs("          not recorded, because they came online or into the cpuset after "
		      "the start: CPU ",
		      out);
		text_print(out, l->r->status.unwatched_cpus);
		putc('\n', out);
	}
}

void stats_print_shortfalls(FILE *out, const struct ledger_event *events, size_t count)
{
	for (const struct ledger_event *e = events; e < events + count; e++) {
		char *text = shortfall_explain(e->event, &e->sum);

		if (!text)
			continue;
		fputs("          ", out);
		text_print(out, text);
		putc('\n', out);
		free(text);
	}
}

static void print_loss(FILE *out, const struct ledger *l, bool all_gaps)
{
	if (!l->lost_samples && (l->unaccounted || l->is_multiplexed))
		fputs("\nLoss      SAMPLES ARE MISSING, although no ring was full\n", out);
	else if (!l->lost_samples)
		fprintf(out, "\nLoss      none%s%s\n", recording_is_complete(l->r) ? "" : " known",
			l->throttle_records ? "" : "; no throttling");
	else
		fprintf(out,
			"\nLoss      %s samples (%s) in %s gap%s\n"
			"          paused %s: data loss %s of the time on some CPU, %s on "
			"average\n",
			format_count(l->lost_samples).text,
			format_percent(l->lost_samples, l->samples + l->lost_samples).text,
			format_count(l->gaps.len).text, plural(l->gaps.len),
			format_duration(l->lossy_ns).text,
			format_percent(l->lossy_ns, l->elapsed_ns).text,
			format_percent(l->mean_lossy_ns, l->elapsed_ns).text);
	if (l->gaps.len) {
		print_strip(out, l);
		print_gaps(out, l, all_gaps);
	}
	stats_print_shortfalls(out, l->events.items, l->events.len);
	print_unrecorded(out, l);
}

static void print_disabled(FILE *out, const struct ledger *l, bool all)
{
	const struct gap_list *spans = &l->r->disabled;
	size_t shown = all ? spans->len : MIN(spans->len, WORST_SHOWN);
	struct table t = { .align = "rrl", .indent = 10 };

	if (!shown)
		return;
	fprintf(out, "Disabled  %s on request (%s of the time), which is no loss\n",
		format_duration(l->disabled_ns).text,
		format_percent(l->disabled_ns, l->elapsed_ns).text);
	table_cells(&t, "from s\tto s\tevent");
	for (const struct gap *span = spans->items; span < spans->items + shown; span++) {
		table_cell(&t, "%.3f", seconds(l, span->start));
		table_cell(&t, "%.3f", seconds(l, span->end));
		table_cell(&t, "%s", span->event ? recording_disabled_event(l->r, span) : "all");
	}
	if (shown < spans->len)
		table_line(&t, "%s more: umrec stats --gaps",
			   format_count(spans->len - shown).text);
	table_print(&t, out);
}

void stats_print_stacks(FILE *out, const struct ledger_sum *sum)
{
	const struct stack_counts *s = &sum->stacks;

	if (sum->unwinds)
		fprintf(out, "Stacks    %s whole (%s), %s cut, %s missing\n",
			format_count(s->whole).text,
			format_percent(s->whole, s->whole + s->cut + s->missing).text,
			format_count(s->cut).text, format_count(s->missing).text);
}

static void print_capture(FILE *out, const struct ledger *l)
{
	struct ledger_sum sum = ledger_sum_of(l);

	stats_print_stacks(out, &sum);
	if (!l->r->meta.capture_reason)
		return;
	fprintf(out, "Capture   %s, because ", l->r->meta.uses_bpf ? "BPF" : "perf rings");
	text_print(out, l->r->meta.capture_reason);
	putc('\n', out);
}

static void print_cost(FILE *out, const struct ledger *l)
{
	const struct status *status = &l->r->status;
	const struct meta *meta = &l->r->meta;
	uint64_t stalled_ns = 0;

	if (!status->recorder_cpu_ns)
		return;
	fprintf(out, "Cost      recorder %s of CPU, %s; %" PRIu64 " reader%s",
		format_duration(status->recorder_cpu_ns).text,
		format_file_size(status->recorder_rss_bytes).text, meta->readers,
		plural(meta->readers));
	if (status->readers.len)
		fprintf(out, " at %s priority",
			status->readers.items[0].priority ? "real-time" : "normal");
	fprintf(out, ", %s rings, %s\n", format_memory(meta->ring_bytes).text,
		status->uses_io_uring ? "io_uring" : "plain writes");
	array_for_each (reader, &status->readers)
		stalled_ns = MAX(stalled_ns, reader->stalled_ns);
	if (stalled_ns)
		fprintf(out,
			"          the output was too slow: a reader waited %s with its buffers "
			"full\n",
			format_duration(stalled_ns).text);
}

void stats_print_text(FILE *out, const struct ledger *l, const struct stats_options *options)
{
	print_title(out, l);
	print_file(out, l);
	print_events(out, l);
	print_cpus(out, l, options->all_cpus);
	stats_print_clients(out, l->r);
	print_loss(out, l, options->all_gaps);
	print_disabled(out, l, options->all_gaps);
	print_capture(out, l);
	print_cost(out, l);
}
