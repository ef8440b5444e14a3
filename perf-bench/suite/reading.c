#include "perf-bench/suite/reading.h"

#include "base/units.h"
#include "report/query.h"

#define FAULTS "-e page-faults -c1 -d"
#define STORM "-- @umrec workload faultstorm 2 16384"

enum {
	REPORT,
	PERF_REPORT,
	STATS,
	PERF_STATS,
	REPORT_OF_PERF_DATA,
	LARGE_REPORT,
	CHILDREN,
	PERF_CHILDREN,
	CHILDREN_OF_PERF_DATA,
	TIMINGS,
};

static const struct {
	const char *name, *command;
	bool needs_perf;
} timings[TIMINGS] = {
	{ "umrec report --sort pid,sym, 2M samples", "@umrec report @out/small --sort pid,sym",
	  false },
	{ "perf report --stdio --sort pid,sym, 2M samples",
	  "perf report -i @out/perf --stdio --sort pid,sym", true },
	{ "umrec stats, 2M samples", "@umrec stats @out/small", false },
	{ "perf report --stats, 2M samples", "perf report -i @out/perf --stats", true },
	{ "umrec report --sort pid,sym, on perf's file", "@umrec report @out/perf --sort pid,sym",
	  true },
	{ "umrec report --sort pid,sym, 20M samples", "@umrec report @out/large --sort pid,sym",
	  false },
	{ "umrec report --children, 2M samples with stacks",
	  "@umrec report @out/stacks --children --sort sym", false },
	{ "perf report --stdio --children -g none, 2M samples with stacks",
	  "perf report -i @out/perf-stacks --stdio --children -g none --sort sym", true },
	{ "umrec report --children, on perf's file",
	  "@umrec report @out/perf-stacks --children --sort sym", true },
};

#define PERF_RECORD "perf --buildid-dir @out/cache record -m4M " FAULTS
#define CALLS "-g -- @umrec workload calltree 2000000"

static const struct {
	const char *command;
	bool needs_perf;
} recordings[] = {
	{ "@umrec record -o @out/small " FAULTS " " STORM " 61 read" },
	{ "@umrec record -o @out/large " FAULTS " " STORM " 610 read" },
	{ "@umrec record -o @out/stacks " FAULTS " " CALLS },
	{ PERF_RECORD " -o @out/perf " STORM " 61 read", true },
	{ PERF_RECORD " -o @out/perf-stacks " CALLS, true },
};

static int make_recordings(const struct workdir *workdir, struct error *err)
{
	struct run_cost cost;

	progress("recording 2 and 20 million samples to report on");
	for (size_t i = 0; i < ARRAY_LEN(recordings); i++) {
		if ((workdir->perf_version || !recordings[i].needs_perf) &&
		    workdir_run_text(workdir, recordings[i].command, &cost, err))
			return -1;
	}
	return 0;
}

int reading_measure_speed(struct suite *s)
{
	struct figure_row *rows;
	double peak = 0;

	if (make_recordings(s->workdir, s->err))
		return -1;
	rows = results_add_figures(s->results, TIMINGS);
	for (int i = 0; i < TIMINGS; i++)
		rows[i].name = xstrdup(timings[i].name);
	for (size_t run = 0; run < s->workdir->runs * TIMINGS; run++) {
		size_t i = run % TIMINGS;
		struct run_cost cost;

		if (timings[i].needs_perf && !s->workdir->perf_version)
			continue;
		progress("%s", timings[i].name);
		if (workdir_run_text(s->workdir, timings[i].command, &cost, s->err))
			return -1;
		*array_push(&rows[i].values) = (double)cost.wall_ns;
		if (i == LARGE_REPORT)
			peak = MAX(peak, (double)cost.peak_bytes);
	}
	progress_clear();
	workdir_remove(s->workdir, "out/perf");
	workdir_remove(s->workdir, "out/perf-stacks");
	results_add_target(s->results, "report", "speed / perf report",
			   figure_median(&rows[PERF_REPORT]) / figure_median(&rows[REPORT]), true,
			   3);
	results_add_target(s->results, "report", "stats speed / perf report --stats",
			   figure_median(&rows[PERF_STATS]) / figure_median(&rows[STATS]), true,
			   10);
	results_add_target(s->results, "report", "time, 20M samples / 2M",
			   figure_median(&rows[LARGE_REPORT]) / figure_median(&rows[REPORT]), false,
			   11);
	results_add_target(s->results, "report", "peak MiB, 20M samples", peak / MIB, false, 256);
	results_add_target(s->results, "report", "--children speed / perf report --children",
			   figure_median(&rows[PERF_CHILDREN]) / figure_median(&rows[CHILDREN]),
			   true, 10);
	return 0;
}

#define EXPORTED_FAULTS (2 * 16384 * 61)

int reading_measure_export(struct suite *s)
{
	static const char *const formats[] = { "perfetto", "sqlite", "html" };
	struct figure_row *rows = results_add_figures(s->results, ARRAY_LEN(formats));
	struct run_cost cost;
	int rc;

	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		rows[i].name = xasprintf("umrec export --format %s, 2M faults", formats[i]);
	progress("recording 2 million faults to export");
	rc = workdir_run_text(s->workdir,
			      "@umrec record --fail-on-loss -o @out/faults " STORM " 61 read",
			      &cost, s->err);
	for (size_t run = 0; run < s->workdir->runs * ARRAY_LEN(formats) && !rc; run++) {
		size_t i = run % ARRAY_LEN(formats);
		char *command = xasprintf("@umrec export @out/faults -o @out/export --format %s",
					  formats[i]);

		progress("%s", rows[i].name);
		rc = workdir_run_text(s->workdir, command, &cost, s->err);
		*array_push(&rows[i].values) = (double)cost.wall_ns;
		workdir_remove(s->workdir, "out/export");
		free(command);
	}
	progress_clear();
	results_add_target(s->results, "export", "million samples a second to Perfetto",
			   1e3 * EXPORTED_FAULTS / figure_median(&rows[0]), true, 2);
	return rc;
}

enum {
	P50,
	P99,
	MEAN,
	STATISTICS,
};

static int record_latencies(const struct workdir *workdir, const char *command,
			    struct figure_row *rows, struct error *err)
{
	char *path = workdir_path(workdir, "out/data");
	struct filter filter = { 0 };
	struct query_request request = { .paths = (const char *[]){ path },
					 .path_count = 1,
					 .filter = &filter,
					 .keys = { 1, { KEY_EVENT } } };
	struct query query = { 0 };
	struct run_cost cost;
	int rc = workdir_run_text(workdir, command, &cost, err) ? -1
								: query_make(&query, &request, err);

	array_for_each (g, &query.parts[PART_TOTAL].groups) {
		const struct latencies *l = &(*g)->costs;

		*array_push(&rows[P50].values) = (double)latencies_percentile(l, 50);
		*array_push(&rows[P99].values) = (double)latencies_percentile(l, 99);
		*array_push(&rows[MEAN].values) = (double)(*g)->sums[SUM_COST] / (double)l->count;
	}
	query_free(&query);
	workdir_remove(workdir, "out/data");
	free(path);
	return rc;
}

int reading_measure_latency(struct suite *s)
{
	static const char *const statistics[] = { "p50", "p99", "mean" };
	const size_t setups = 4, first = s->results->figures.len;
	int rc = 0;

	if (!workdir_can_run(s->workdir, "taskset -c 0 true") ||
	    !workdir_can_run(s->workdir, "taskset -c 1 true")) {
		warning("leaving out the part 'latency': it needs taskset, and CPUs 0 and 1.");
		return 0;
	}
	for (size_t i = 0; i < setups * STATISTICS; i++)
		array_push(&s->results->figures)->name = xasprintf(
			"fault latency %s, reader on %s CPU%s", statistics[i % STATISTICS],
			i / STATISTICS % 2 ? "another" : "the same",
			i / STATISTICS / 2 ? ", stack dumps" : "");
	for (size_t run = 0; run < s->workdir->runs * setups && !rc; run++) {
		char *command =
			xasprintf("taskset -c %zu @umrec record -o @out/data %s -- taskset -c 0 "
				  "@umrec workload faultstorm 1 16384 10 read",
				  run % 2, run % setups / 2 ? "--call-graph dwarf" : "");

		progress("fault latencies, run %zu of %zu", run + 1, s->workdir->runs * setups);
		rc = record_latencies(s->workdir, command,
				      s->results->figures.items + first + run % setups * STATISTICS,
				      s->err);
		free(command);
	}
	progress_clear();
	return rc;
}
