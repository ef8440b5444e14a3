/* What each part of the suite works with. */
#pragma once

#include "perf-bench/results.h"

struct suite {
	const struct workdir *workdir;
	struct results *results;
	struct error *err;
};
