#include "perf-bench/suite/cuda.h"

#include <unistd.h>

#include "base/units.h"
#include "read/file/open.h"

#define RECORD "@umrec record -q --cuda -o @out/data "

/* A launch makes two records, so one in 2 us is a million records a second. */
static const char burst[] = "init\ncontext\nlaunches 1000000 0\n";
static const char steady[] = "init\ncontext\nlaunches 2500000 2000\n";

enum {
	ALONE,
	RECORDED,
	WITH_STACKS,
	STEADY,
	CASES,
};

static const struct {
	const char *name, *command;
} cases[CASES] = {
	{ "a launch through the double, alone", "@puppet @burst.txt" },
	{ "a launch under umrec record --cuda", RECORD "-- @puppet @burst.txt" },
	{ "a launch under umrec record --cuda --stacks", RECORD "--stacks -- @puppet @burst.txt" },
	{ "from launch to launch, at a million records a second", RECORD "-- @puppet @steady.txt" },
};

static bool link_puppet(const struct workdir *workdir)
{
	char *self = realpath("/proc/self/exe", NULL), *link = workdir_path(workdir, "puppet");
	char *path = self ? xasprintf("%.*stests/cuda/puppet", (int)(basename(self) - self), self)
			  : NULL;
	bool is_there = path && !access(path, X_OK) && !symlink(path, link);

	free(self);
	free(link);
	free(path);
	return is_there;
}

static int count_dropped(const struct workdir *workdir, uint64_t *dropped, struct error *err)
{
	char *path = workdir_path(workdir, "out/data");
	struct client_total total;
	struct recording *r;
	int rc = recording_open(&r, path, err);

	free(path);
	if (rc)
		return rc;
	total = recording_client_total(r, SOURCE_CUDA);
	*dropped += total.dropped + total.source_dropped + total.bad_times;
	recording_close(r);
	return total.records
		       ? 0
		       : fail(err, "the double's launches were not recorded. See `umrec doctor`.");
}

static int run_case(struct suite *s, int which, struct figure_row *row, uint64_t *dropped)
{
	struct run_cost cost;
	char *log;

	if (workdir_run_text(s->workdir, cases[which].command, &cost, s->err))
		return -1;
	log = file_read_text("%s/log", s->workdir->dir);
	*array_push(&row->values) = log && strtod(log, NULL) > 0 ? strtod(log, NULL) : NAN;
	free(log);
	return which == ALONE ? 0 : count_dropped(s->workdir, dropped, s->err);
}

int cuda_measure(struct suite *s)
{
	uint64_t dropped[CASES] = { 0 };
	struct figure_row *rows;

	if (!link_puppet(s->workdir)) {
		warning("leaving out the part 'cuda': it needs a build tree with the tests and the "
			"CUDA toolkit. Run `./dev bench` there.");
		return 0;
	}
	if (workdir_write(s->workdir, "burst.txt", burst, s->err) ||
	    workdir_write(s->workdir, "steady.txt", steady, s->err))
		return -1;
	rows = results_add_figures(s->results, CASES);
	for (int which = 0; which < CASES; which++)
		rows[which].name = xstrdup(cases[which].name);
	for (size_t run = 0; run < s->workdir->runs; run++) {
		progress("CUDA launches, run %zu of %zu", run + 1, s->workdir->runs);
		for (int which = 0; which < CASES; which++) {
			if (run_case(s, which, &rows[which], &dropped[which]))
				return -1;
		}
	}
	progress_clear();
	results_add_target(s->results, "cuda", "ns added to each launch",
			   figure_median(&rows[RECORDED]) - figure_median(&rows[ALONE]), false,
			   1000);
	results_add_target(s->results, "cuda", "records dropped at a million a second",
			   (double)dropped[STEADY], false, 0);
	results_add_target(s->results, "cuda", "records dropped at full speed",
			   (double)(dropped[RECORDED] + dropped[WITH_STACKS]), false, 0);
	return 0;
}
