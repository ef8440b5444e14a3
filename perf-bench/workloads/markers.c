#include <stdio.h>
#include <umrec.h>

#include "base/units.h"
#include "perf-bench/workloads/workloads.h"

static __attribute__((noinline)) void mark(long pairs)
{
	for (long i = 0; i < pairs; i++) {
		umrec_begin("a slice of work");
		umrec_end();
	}
}

static __attribute__((noinline)) void read_clock(long pairs)
{
	for (long i = 0; i < 2 * pairs; i++)
		clock_ns(CLOCK_MONOTONIC_RAW);
}

static double time_each(void (*run)(long), long pairs)
{
	uint64_t start;

	run(1);
	start = clock_ns(CLOCK_MONOTONIC);
	run(pairs);
	return (double)(clock_ns(CLOCK_MONOTONIC) - start) / (double)(2 * pairs);
}

int markers_main(int argc, char **argv)
{
	long pairs = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

	if (pairs <= 0) {
		fputs("usage: markers PAIRS\n", stderr);
		return 2;
	}
	printf("%.3f ns for each marker, ", time_each(mark, pairs));
	printf("%.3f for each reading of the clock\n", time_each(read_clock, pairs));
	return 0;
}
