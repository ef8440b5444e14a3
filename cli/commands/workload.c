#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "perf-bench/workloads/workloads.h"

int command_workload(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	bool asked = !strcmp(name, "--help") || !strcmp(name, "-h");

	if (!strcmp(name, "faultstorm"))
		return faultstorm_main(argc - 1, argv + 1);
	if (!strcmp(name, "matrix"))
		return matrix_main(argc - 1, argv + 1);
	if (!strcmp(name, "timed"))
		return timed_main(argc - 1, argv + 1);
	fputs("usage: umrec workload faultstorm THREADS PAGES ROUNDS [read]\n"
	      "       umrec workload matrix THREADS N\n\n"
	      "Runs one of the benchmark's programs.\n\n"
	      "Examples:\n"
	      "  umrec record -- umrec workload faultstorm 4 1000 3\n",
	      asked ? stdout : stderr);
	return asked ? 0 : STATUS_USAGE;
}
