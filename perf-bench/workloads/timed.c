#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "perf-bench/workloads/workloads.h"

int timed_main(int argc, char **argv)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), elapsed;
	int pid, status, cause;
	FILE *out;

	if (argc < 3) {
		fputs("usage: timed FILE COMMAND...\n", stderr);
		return 2;
	}
	cause = posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ);
	if (cause) {
		fprintf(stderr, "cannot run '%s': %s\n", argv[2], strerror(cause));
		return 127;
	}
	if (waitpid(pid, &status, 0) < 0)
		return 1;
	elapsed = clock_ns(CLOCK_MONOTONIC) - start;
	if (!WIFEXITED(status) || WEXITSTATUS(status))
		return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	out = fopen(argv[1], "we");
	if (!out)
		return 1;
	fprintf(out, "%llu\n", (unsigned long long)elapsed);
	return fclose(out) != 0;
}
