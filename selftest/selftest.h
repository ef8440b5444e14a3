/* umrec selftest: records programs with known answers, and compares what umrec then says. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

struct selftest_options {
	char **names; /* of checks or their families, ending with NULL; none stands for all */
	const char *dir, *archive;
	uint64_t limit_ns; /* for each check; 0 for the defaults, with two minutes for all */
	bool managed, as_json;
};

/*
 * Runs the checks, and prints their results to @out. Returns how many failed, or -1. After Ctrl-C
 * it cleans up and returns -1, and scratch_interrupted() has the signal.
 */
int selftest_run(FILE *out, const struct selftest_options *options, struct error *err);

/* Returns the names of the checks, as lines for --help. The caller frees them. */
char *selftest_list_names(void);
