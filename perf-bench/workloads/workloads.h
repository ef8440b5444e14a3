/* Programs with known behaviour, for the benchmark and the tests. Each is a main(). */
#pragma once

#include <stddef.h>

/*
 * faultstorm THREADS PAGES ROUNDS [read]: each thread faults on PAGES pages, ROUNDS times over.
 * Reading maps the zero page, which is about three times as fast as writing. Prints "range START
 * END" for each thread, then "faults N": exactly N faults hit those ranges.
 */
int faultstorm_main(int argc, char **argv);

/* calltree FAULTS: faults that often, at the ends of 1,024 different stacks of 12 functions. */
int calltree_main(int argc, char **argv);

/* matrix THREADS N: a naive N x N matrix product, its rows split over the threads. */
int matrix_main(int argc, char **argv);

/* markers PAIRS: begins and ends that many slices, and prints the time that each marker took. */
int markers_main(int argc, char **argv);

/* timed FILE COMMAND...: runs the command, and writes the nanoseconds that it took to FILE. */
int timed_main(int argc, char **argv);

/* Returns a size of matrix that gives each of @cpus the same work on any machine. */
size_t matrix_size(size_t cpus);
