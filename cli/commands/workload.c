#include "cli/commands.h"
#include "cli/flags.h"
#include "perf-bench/workloads/workloads.h"
#include "selftest/programs/programs.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} programs[] = {
	{ "faultstorm", faultstorm_main }, { "calltree", calltree_main },
	{ "matrix", matrix_main },	   { "markers", markers_main },
	{ "timed", timed_main },	   { "selftest", selftest_program_main },
};

int command_workload(int argc, char **argv)
{
	struct command_line line = {
		.usage = "workload NAME ARGUMENTS...",
		.about = "Runs one of the benchmark's programs:\n"
			 "  faultstorm THREADS PAGES ROUNDS [read]\n"
			 "  calltree FAULTS\n"
			 "  matrix THREADS N\n"
			 "  markers PAIRS\n"
			 "  selftest PROGRAM, which is one of the self-test's",
		.examples = "  umrec record -- umrec workload faultstorm 4 1000 3\n",
		.runs_command = true,
	};
	struct error err;
	char **words;
	int rc = flags_parse(&line, argc, argv, &words, &err);

	for (size_t i = 0; !rc && *words && i < ARRAY_LEN(programs); i++) {
		if (!strcmp(*words, programs[i].name))
			return programs[i].run((int)(argv + argc - words), words);
	}
	if (!rc)
		rc = fail_usage(&err,
				"workload needs one of faultstorm, calltree, matrix and markers.");
	return command_status(rc, &err);
}
