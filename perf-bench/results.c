#include "perf-bench/results.h"

#include <lz4.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zstd.h>

#include "base/table.h"
#include "base/text.h"
#include "base/units.h"

static char *cpu_model(void)
{
	char *info = file_read_text("/proc/cpuinfo"), *model;
	const char *at = info ? strstr(info, "model name") : NULL;

	at = at ? strstr(at, ": ") : NULL;
	model = at ? xstrndup(at + 2, strcspn(at + 2, "\n")) : xstrdup("unknown CPU");
	free(info);
	return model;
}

static uint64_t memory_bytes(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

static char *joined(const struct names *words)
{
	char **argv = xcalloc(words->len + 1, sizeof(*argv)), *line;

	for (size_t i = 0; i < words->len; i++)
		argv[i] = words->items[i];
	line = text_join_command(argv);
	free(argv);
	return line;
}

struct figure_row *results_add_figures(struct results *r, size_t count)
{
	for (size_t i = 0; i < count; i++)
		array_push(&r->figures);
	return r->figures.items + r->figures.len - count;
}

void results_add_target(struct results *r, const char *subject, const char *what, double value,
			bool at_least, double bound)
{
	*array_push(&r->targets) =
		(struct target_row){ xasprintf("%s: %s", subject, what), value, bound, at_least };
}

static void cell_number(struct table *t, double value, int decimals, const char *unit)
{
	if (isnan(value))
		table_cells(t, "-");
	else if (decimals && value < 100)
		table_cell(t, "%.*f%s", decimals, value, unit);
	else
		table_cell(t, "%s%s", format_count((uint64_t)(value + 0.5)).text, unit);
}

/* Half the range of the runs, as a share of the median. */
static void cell_spread(struct table *t, struct spread s)
{
	if (s.median > 0)
		table_cell(t, "±%.0f%%", 50 * (s.max - s.min) / s.median);
	else
		table_cells(t, "");
}

static void add_row(struct table *t, const struct experiment *x, size_t i)
{
	struct spread time =
		experiment_figure(x, i, x->untimed ? METRIC_WALL_NS : METRIC_RUNTIME_NS);
	struct spread cpu = experiment_figure(x, i, METRIC_CPU_NS_PER_SAMPLE);
	double bytes = experiment_figure(x, i, METRIC_FILE_BYTES).median;
	double added = experiment_figure(x, i, METRIC_ADDED_NS).median;

	table_cell(t, "%s", x->rows.items[i].label);
	table_cell(t, "%s", format_duration((uint64_t)time.median).text);
	cell_spread(t, time);
	if (isnan(added))
		table_cells(t, "-");
	else
		table_cell(t, "%c%s", added < 0 ? '-' : '+',
			   format_duration((uint64_t)(added < 0 ? -added : added)).text);
	cell_number(t, experiment_figure(x, i, METRIC_OVERHEAD).median, 2, "x");
	cell_number(t, experiment_figure(x, i, METRIC_DATA_LOSS_PERCENT).median, 1, "%");
	cell_number(t, experiment_figure(x, i, METRIC_LOST_EVENTS).median, 0, "");
	cell_number(t, experiment_figure(x, i, METRIC_SAMPLE_EVENTS).median, 0, "");
	table_cell(t, "%s", isnan(bytes) ? "-" : format_file_size((uint64_t)bytes).text);
	cell_number(t, experiment_figure(x, i, METRIC_KEPT_PERCENT).median, 2, "%");
	cell_number(t, cpu.median, 1, "");
	cell_spread(t, cpu);
	cell_number(t, experiment_figure(x, i, METRIC_BYTES_PER_SAMPLE).median, 2, "");
}

static void print_experiment(FILE *out, const struct experiment *x)
{
	struct table t = { .align = "lrlrrrrrrrrlr" };
	char *flags = joined(&x->flags);

	putc('\n', out);
	text_print(out, x->title);
	fputs(x->default_events ? "    umrec's default events; perf gets "
	      : *flags		? "    "
				: "",
	      out);
	text_print(out, flags);
	putc('\n', out);
	free(flags);
	table_cells(&t, "recorder\ttime\t\tadded\toverhead\tdata "
			"loss\tLOST\tSAMPLE\tfile\tkept\tCPU ns\t\tbytes");
	for (size_t i = 0; i < x->rows.len; i++) {
		if (!x->rows.items[i].failure)
			add_row(&t, x, i);
	}
	table_print(&t, out);
	array_for_each (row, &x->rows) {
		if (!row->failure)
			continue;
		fprintf(out, "%s did not run: ", row->label);
		text_print(out, row->failure);
		putc('\n', out);
	}
}

static void print_replays(FILE *out, const struct results *r)
{
	struct table t = { .align = "llrrlrrrr" };

	fputs("\nReplay: recorded samples from rings in memory, with no kernel and no workload\n",
	      out);
	table_cells(&t, "records\tsink\trings\tCPU ns\t\traw MB/s per core\tsamples/s\tMiB/s "
			"out\tmemory per ring");
	array_for_each (row, &r->replays) {
		table_cell(&t, "%s", row->corpus);
		table_cells(&t, row->slow_sink ? "140 MiB/s" : "file");
		table_cell(&t, "%zu", row->rings);
		cell_number(&t, spread_of(&row->cpu_ns_per_sample).median, 1, "");
		cell_spread(&t, spread_of(&row->cpu_ns_per_sample));
		cell_number(&t, spread_of(&row->raw_bytes_per_cpu_s).median / 1e6, 0, "");
		cell_number(&t, spread_of(&row->samples_per_s).median, 0, "");
		cell_number(&t, spread_of(&row->file_bytes_per_s).median / MIB, 0, "");
		table_cell(&t, "%s",
			   format_memory((uint64_t)spread_of(&row->bytes_per_ring).median).text);
	}
	table_print(&t, out);
}

static void print_figures(FILE *out, const struct results *r)
{
	struct table t = { .align = "lrl" };

	putc('\n', out);
	array_for_each (row, &r->figures) {
		struct spread time = spread_of(&row->values);

		table_cell(&t, "%s", row->name);
		/* A marker that is switched off takes less than a whole nanosecond. */
		if (time.median >= 10)
			table_cell(&t, "%s", format_duration((uint64_t)time.median).text);
		else
			cell_number(&t, time.median, 1, " ns");
		cell_spread(&t, time);
	}
	table_print(&t, out);
}

static void print_summary(FILE *out, const struct results *r)
{
	struct table t = { .align = "lr" };

	putc('\n', out);
	table_cells(&t, "Summary\tmeasured");
	array_for_each (row, &r->targets) {
		table_cell(&t, "%s", row->name);
		cell_number(&t, row->value, 3, "");
	}
	table_print(&t, out);
}

void results_print_text(FILE *out, const struct results *r, const struct workdir *workdir)
{
	char *model = cpu_model();
	struct utsname host = { 0 };

	uname(&host);
	fprintf(out, "%s, %zu CPUs, %s; Linux %s; %s\numrec %s, lz4 %s, zstd %s; %s\n", model,
		workdir->cpus, format_memory(memory_bytes()).text, host.release,
		geteuid() ? "not root" : "root", UMREC_VERSION, LZ4_versionString(),
		ZSTD_versionString(), workdir->perf_version ? workdir->perf_version : "no perf");
	fprintf(out,
		"Medians of %zu run%s, ± half their range. CPU ns and bytes are for each kept "
		"sample.\n",
		workdir->runs, plural(workdir->runs));
	free(model);
	/* The default events lead, because theirs is the cost that most users pay. */
	for (int leads = 1; leads >= 0; leads--) {
		array_for_each (x, &r->experiments) {
			if (x->default_events == leads)
				print_experiment(out, x);
		}
	}
	if (r->replays.len)
		print_replays(out, r);
	if (r->figures.len)
		print_figures(out, r);
	if (r->targets.len)
		print_summary(out, r);
}

static void put_machine(struct json *j, const struct workdir *workdir)
{
	char *model = cpu_model();
	struct utsname host = { 0 };

	uname(&host);
	json_begin_object(j, "machine");
	json_string(j, "cpu", model);
	json_count(j, "cpus", workdir->cpus);
	json_count(j, "memory_bytes", memory_bytes());
	json_bool(j, "root", !geteuid());
	json_end_object(j);
	json_begin_object(j, "versions");
	json_string(j, "kernel", host.release);
	json_string(j, "umrec", UMREC_VERSION);
	json_string(j, "lz4", LZ4_versionString());
	json_string(j, "zstd", ZSTD_versionString());
	json_string(j, "perf", workdir->perf_version);
	json_end_object(j);
	free(model);
}

static void put_words(struct json *j, const char *key, const struct names *words)
{
	char *line = joined(words);

	json_string(j, key, line);
	free(line);
}

static void put_experiment(struct json *j, const struct experiment *x)
{
	static const char *const keys[METRIC_COUNT] = {
		"runtime_ns",		"overhead",   "data_loss_percent", "lost_events",
		"sample_events",	"file_bytes", "kept_percent",	   "cpu_ns_per_sample",
		"bytes_per_sample",	"wall_ns",    "peak_rss_bytes",	   "added_ns",
		"whole_stacks_percent",
	};

	json_begin_object(j, NULL);
	json_string(j, "title", x->title);
	put_words(j, "flags", &x->flags);
	json_begin_array(j, "rows");
	array_for_each (row, &x->rows) {
		json_begin_object(j, NULL);
		json_string(j, "recorder", row->label);
		put_words(j, "flags", &row->flags);
		json_string(j, "failure", row->failure);
		for (int m = 0; m < METRIC_COUNT && !row->failure; m++)
			spread_print_json(j, keys[m], spread_of(&row->metrics[m]));
		json_end_object(j);
	}
	json_end_array(j);
	json_end_object(j);
}

static void put_replay(struct json *j, const struct replay_row *row)
{
	json_begin_object(j, NULL);
	json_string(j, "records", row->corpus);
	json_string(j, "sink", row->slow_sink ? "140 MiB/s" : "file");
	json_count(j, "rings", row->rings);
	spread_print_json(j, "cpu_ns_per_sample", spread_of(&row->cpu_ns_per_sample));
	spread_print_json(j, "raw_bytes_per_cpu_s", spread_of(&row->raw_bytes_per_cpu_s));
	spread_print_json(j, "samples_per_s", spread_of(&row->samples_per_s));
	spread_print_json(j, "file_bytes_per_s", spread_of(&row->file_bytes_per_s));
	spread_print_json(j, "bytes_per_ring", spread_of(&row->bytes_per_ring));
	json_end_object(j);
}

static void put_target(struct json *j, const struct target_row *target)
{
	json_begin_object(j, NULL);
	json_string(j, "name", target->name);
	json_double(j, "value", target->value);
	json_double(j, target->at_least ? "at_least" : "at_most", target->bound);
	if (isnan(target->value))
		json_null(j, "met");
	else
		json_bool(j, "met",
			  target->at_least ? target->value >= target->bound
					   : target->value <= target->bound);
	json_end_object(j);
}

void results_print_json(FILE *out, const struct results *r, const struct workdir *workdir)
{
	struct json j = { .out = out };

	json_begin_object(&j, NULL);
	json_count(&j, "schema_version", 1);
	put_machine(&j, workdir);
	json_count(&j, "runs", workdir->runs);
	json_begin_array(&j, "experiments");
	array_for_each (x, &r->experiments)
		put_experiment(&j, x);
	json_end_array(&j);
	json_begin_array(&j, "replay");
	array_for_each (row, &r->replays)
		put_replay(&j, row);
	json_end_array(&j);
	json_begin_array(&j, "times");
	array_for_each (row, &r->figures) {
		json_begin_object(&j, NULL);
		json_string(&j, "name", row->name);
		spread_print_json(&j, "ns", spread_of(&row->values));
		json_end_object(&j);
	}
	json_end_array(&j);
	json_begin_array(&j, "targets");
	array_for_each (target, &r->targets)
		put_target(&j, target);
	json_end_array(&j);
	json_end_object(&j);
}

void results_free(struct results *r)
{
	array_for_each (x, &r->experiments)
		experiment_free(x);
	array_for_each (row, &r->replays) {
		array_free(&row->cpu_ns_per_sample);
		array_free(&row->raw_bytes_per_cpu_s);
		array_free(&row->samples_per_s);
		array_free(&row->file_bytes_per_s);
		array_free(&row->bytes_per_ring);
	}
	array_for_each (target, &r->targets)
		free(target->name);
	array_for_each (row, &r->figures) {
		free(row->name);
		array_free(&row->values);
	}
	array_free(&r->figures);
	array_free(&r->experiments);
	array_free(&r->replays);
	array_free(&r->targets);
}
