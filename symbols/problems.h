/* Collects the reasons why names were missing, to tell each of them once, with its remedy. */
#pragma once

#include <stddef.h>

enum problem {
	PROBLEM_FILE_GONE,
	PROBLEM_UNREADABLE_DWARF,
	PROBLEM_NO_SUPPLEMENT,
	PROBLEM_NO_DWO,
	PROBLEM_JIT_OVERLAP,
	PROBLEM_JIT_MAP_TOO_LARGE,
	PROBLEM_JIT_DUMP_GONE,
	PROBLEM_JAVA_UNNAMED,
	PROBLEM_NODE_UNNAMED,
	PROBLEM_PYTHON_UNNAMED,
	PROBLEM_COUNT,
};

/* Zero it at first. */
struct problems {
	size_t files[PROBLEM_COUNT];
	const char *example[PROBLEM_COUNT];
};

/* Counts one more file with the problems in @mask, which has a bit for each. Keeps @path. */
void problems_add(struct problems *p, unsigned int mask, const char *path);
void problems_warn(const struct problems *p);
