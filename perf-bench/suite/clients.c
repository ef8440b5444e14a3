#include "perf-bench/suite/clients.h"

#include "base/units.h"
#include "read/file/open.h"

#define RECORD "@umrec record -q --fail-on-loss -o @out/data "

static const char sort_rows[] =
	"with recursive c(x) as (select 1 union all select x + 1 from c where x < 500000)\n"
	"select count(*) from (select hex(randomblob(40)) h from c order by h limit -1 offset "
	"1);\n";

static const char build_rows[] =
	"for _ in range(5):\n"
	"    rows = [{'a': str(i) * 9, 'b': [i] * 20} for i in range(100000)]\n";

static const struct program {
	const char *name, *setting, *command, *idle;
} programs[] = {
	{ "sqlite3", "", "sqlite3 -init @sort.sql :memory: .quit", "sqlite3 :memory: .quit" },
	{ "python3", "env PYTHONMALLOC=malloc", "/usr/bin/python3 -S @rows.py",
	  "/usr/bin/python3 -S -c pass" },
};

enum {
	ALONE,
	UMREC,
	HEAPTRACK,
	TOOLS,
};

static const struct {
	const char *name, *prefix;
} tools[TOOLS] = {
	{ "alone", "" },
	{ "under umrec record --alloc", RECORD "--alloc --" },
	{ "under heaptrack", "heaptrack -o @out/heaptrack" },
};

static int run_under(const struct workdir *workdir, const struct program *p, int tool,
		     const char *command, double *wall_ns, struct error *err)
{
	char *text = xasprintf("%s %s %s", p->setting, tools[tool].prefix, command);
	struct run_cost cost = { 0 };
	int rc = workdir_run_text(workdir, text, &cost, err);

	*wall_ns = (double)cost.wall_ns;
	free(text);
	return rc;
}

static int count_calls(const struct workdir *workdir, double *calls, struct error *err)
{
	char *path = workdir_path(workdir, "out/data");
	struct recording *r;
	int rc = recording_open(&r, path, err);

	if (!rc) {
		*calls = (double)recording_client_total(r, SOURCE_ALLOC).records;
		recording_close(r);
	}
	free(path);
	return rc;
}

/* Each tool's start and end are taken off, by running an idle command under it too. */
static int measure_program(const struct workdir *workdir, const struct program *p,
			   struct results *results, struct error *err)
{
	struct figure_row *rows = results_add_figures(results, TOOLS + 2);
	double calls, time[TOOLS], idle;

	for (int tool = 0; tool < TOOLS; tool++)
		rows[tool].name = xasprintf("%s %s", p->name, tools[tool].name);
	rows[TOOLS].name = xasprintf("%s, added to each call by umrec", p->name);
	rows[TOOLS + 1].name = xasprintf("%s, added to each call by heaptrack", p->name);
	for (size_t run = 0; run < workdir->runs; run++) {
		for (int tool = 0; tool < TOOLS; tool++) {
			progress("%s, run %zu of %zu", rows[tool].name, run + 1, workdir->runs);
			if (run_under(workdir, p, tool, p->idle, &idle, err) ||
			    run_under(workdir, p, tool, p->command, &time[tool], err))
				return -1;
			time[tool] -= idle;
			*array_push(&rows[tool].values) = time[tool];
		}
		if (count_calls(workdir, &calls, err))
			return -1;
		*array_push(&rows[TOOLS].values) = (time[UMREC] - time[ALONE]) / calls;
		*array_push(&rows[TOOLS + 1].values) = (time[HEAPTRACK] - time[ALONE]) / calls;
	}
	progress_clear();
	results_add_target(results, p->name, "time added by --alloc / by heaptrack",
			   figure_median(&rows[TOOLS]) / figure_median(&rows[TOOLS + 1]), false, 1);
	return 0;
}

int clients_measure_alloc(struct suite *s)
{
	if (workdir_write(s->workdir, "sort.sql", sort_rows, s->err) ||
	    workdir_write(s->workdir, "rows.py", build_rows, s->err))
		return -1;
	for (const struct program *p = programs; p < programs + ARRAY_LEN(programs); p++) {
		if (!workdir_can_run(s->workdir, "heaptrack --version") ||
		    !workdir_can_run(s->workdir, p->idle))
			warning("leaving %s out of the part 'alloc': it needs that and heaptrack.",
				p->name);
		else if (measure_program(s->workdir, p, s->results, s->err))
			return -1;
	}
	return 0;
}

enum {
	MARKER_OFF,
	MARKER_ON,
	CLOCK,
	MARKER_FIGURES,
};

static int time_markers(const struct workdir *workdir, const char *command,
			struct figure_row *marker, struct figure_row *clock, struct error *err)
{
	struct run_cost cost;
	char *log, *rest;

	if (workdir_run_text(workdir, command, &cost, err))
		return -1;
	log = file_read_text("%s/log", workdir->dir);
	rest = log ? strchr(log, ',') : NULL;
	*array_push(&marker->values) = rest ? strtod(log, NULL) : NAN;
	*array_push(&clock->values) = rest ? strtod(rest + 1, NULL) : NAN;
	free(log);
	return 0;
}

int clients_measure_markers(struct suite *s)
{
	struct figure_row *rows = results_add_figures(s->results, MARKER_FIGURES);

	rows[MARKER_OFF].name = xstrdup("a marker, not recording");
	rows[MARKER_ON].name = xstrdup("a marker, recording");
	rows[CLOCK].name = xstrdup("a reading of the clock, which that includes");
	for (size_t run = 0; run < s->workdir->runs; run++) {
		progress("markers, run %zu of %zu", run + 1, s->workdir->runs);
		if (time_markers(s->workdir, "@umrec workload markers 5000000", &rows[MARKER_OFF],
				 &rows[CLOCK], s->err) ||
		    time_markers(s->workdir, RECORD "-- @umrec workload markers 5000000",
				 &rows[MARKER_ON], &rows[CLOCK], s->err))
			return -1;
	}
	progress_clear();
	results_add_target(s->results, "markers", "ns each, not recording",
			   figure_median(&rows[MARKER_OFF]), false, 2);
	results_add_target(s->results, "markers", "ns each, recording",
			   figure_median(&rows[MARKER_ON]), false, 60);
	return 0;
}
