#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/perf_flags.h"
#include "cli/record_flags.h"
#include "perf-bench/suite/suite.h"
#include "perf-bench/sweep.h"

enum {
	RUNS = FLAG_LONG_ONLY,
	SWEEP_THREADS,
	SWEEP_PERIOD,
	NO_PERF,
	SUITE,
	DIRECTORY,
};

static const struct flag flags[] = {
	{ RUNS, "runs", "N", "runs of each kind; default 5" },
	{ SWEEP_THREADS, "sweep-threads", "LIST",
	  "values of --threads; default 1, 4, 16, ... and cpu" },
	{ SWEEP_PERIOD, "sweep-period", "LIST", "values of -c; default 1,10 or 1000000,100000" },
	{ NO_PERF, "no-perf", NULL, "leave out perf, even where it is installed" },
	{ SUITE, "suite", "[=PARTS]", "the standard suite, or some of its parts" },
	{ DIRECTORY, "dir", "DIR", "where the recordings are written; default $TMPDIR or /tmp" },
	{ 0 },
};

struct arguments {
	struct record_options options;
	struct sweep sweep;
	bool json, suite, has_record_flags;
	const char *parts, *dir;
	uint64_t runs;
};

static int take_list(struct names *list, int id, const char *value, struct error *err)
{
	char *copy = xstrdup(value), *rest = copy;
	struct thread_spec spec;
	uint64_t period;
	int rc = 0;

	for (const char *item; !rc && (item = text_next_item(&rest));) {
		if (id == SWEEP_THREADS)
			rc = thread_spec_parse(&spec, item, err);
		else if (!parse_count(item, &period) || !period)
			rc = fail_usage(err, "bad period '%s'. Give a number above 0.", item);
		if (!rc)
			*array_push(list) = id == SWEEP_THREADS
						    ? xstrdup(item)
						    : xasprintf("%llu", (unsigned long long)period);
	}
	free(copy);
	return rc;
}

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	a->suite |= id == SUITE;
	a->sweep.without_perf |= id == NO_PERF;
	if (id == SUITE)
		a->parts = value;
	if (id == DIRECTORY)
		a->dir = value;
	if (id == RUNS && (!parse_u64(value, &a->runs) || !a->runs))
		return fail_usage(err, "bad --runs '%s'. Give a number above 0.", value);
	if (id == SWEEP_THREADS || id == SWEEP_PERIOD)
		return take_list(id == SWEEP_THREADS ? &a->sweep.threads : &a->sweep.periods, id,
				 value, err);
	return 0;
}

/* Checks one of record's flags as record would, and keeps it to pass on. */
static int pass_on(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;
	struct flag_group record = record_flag_group(&a->options);
	const struct flag *f = record.flags;
	struct names *list;

	if (record.take(record.context, id, value, err))
		return -1;
	a->has_record_flags = true;
	while (f->id != id)
		f++;
	if (f->name && !strcmp(f->name, "threads"))
		return take_list(&a->sweep.threads, SWEEP_THREADS, value ? value : "cpu", err);
	list = record_flag_tunes_recorder(id) ? &a->sweep.own_flags : &a->sweep.shared_flags;
	*array_push(list) =
		f->name ? xasprintf("--%s%s%s", f->name, value ? "=" : "", value ? value : "")
			: xasprintf("-%c", id);
	return 0;
}

static int bench(const struct arguments *a, struct error *err)
{
	struct results results = { 0 };
	struct workdir workdir;
	int rc;

	if (a->suite && (a->sweep.command || a->has_record_flags || a->sweep.without_perf ||
			 a->sweep.threads.len || a->sweep.periods.len))
		return fail_usage(err,
				  "--suite has its own commands and flags. Give it only --runs, "
				  "--dir and --json.");
	if (a->sweep.periods.len && (a->options.sampling.period || a->options.sampling.frequency))
		return fail_usage(
			err, "--sweep-period and -c or -F both set the rate. Give one of them.");
	rc = workdir_open(&workdir, a->dir, a->runs, err);
	if (!rc)
		rc = a->suite ? suite_run(&workdir, a->parts, &results, err)
			      : sweep_run(&a->sweep, &workdir, &results, err);
	if (!rc)
		(a->json ? results_print_json : results_print_text)(stdout, &results, &workdir);
	results_free(&results);
	workdir_close(&workdir);
	return rc;
}

int command_bench(int argc, char **argv)
{
	struct arguments a = { .runs = 5, .dir = file_temp_dir(), .sweep.options = &a.options };
	struct command_line line = {
		.usage = "bench [FLAGS] [FLAGS OF record] [-- COMMAND...]",
		.about = "Runs a command in turn alone, under umrec and under perf, and shows "
			 "what each costs and keeps.\n"
			 "Without a command it runs a matrix product and a fault storm.\n"
			 "The suite's parts: default stacks storm crowd compile build matrix "
			 "several "
			 "unprivileged\n"
			 "startup memory report latency replay alloc markers cuda export.",
		.examples =
			"  umrec bench -- g++ -O1 -c big.cc\n"
			"  umrec bench -e cycles -g --sweep-threads 4,numa,cpu --json -- ./app\n"
			"  umrec bench --suite=storm,replay --runs 3\n",
		.groups = { json_flag_group(&a.json),
			    { flags, take, &a },
			    { record_flag_group(NULL).flags, pass_on, &a },
			    perf_flag_group() },
		.runs_command = true,
	};
	struct error err;
	char **command;
	int rc;

	record_options_init(&a.options);
	rc = flags_parse(&line, argc, argv, &command, &err);
	a.sweep.command = *command ? command : NULL;
	if (!rc)
		rc = bench(&a, &err);
	names_free(&a.sweep.shared_flags);
	names_free(&a.sweep.own_flags);
	names_free(&a.sweep.threads);
	names_free(&a.sweep.periods);
	record_options_free(&a.options);
	return command_status(rc, &err);
}
