/* Everything that one invocation of the benchmark measured, as text or JSON. */
#pragma once

#include <stdio.h>

#include "perf-bench/experiment.h"

struct replay_row {
	const char *corpus;
	size_t rings;
	bool slow_sink;
	struct series cpu_ns_per_sample, raw_bytes_per_cpu_s, samples_per_s, file_bytes_per_s,
		bytes_per_ring;
};

/* A time in ns that belongs to neither an experiment nor a replay. */
struct figure_row {
	char *name;
	struct series values;
};

/* A figure that sums up others, such as a ratio to perf. Only the JSON shows its bound. */
struct target_row {
	char *name;
	double value, bound; /* the value is NAN if it could not be measured */
	bool at_least;
};

struct results {
	ARRAY(struct experiment) experiments;
	ARRAY(struct replay_row) replays;
	ARRAY(struct figure_row) figures;
	ARRAY(struct target_row) targets;
};

/* Appends @count empty rows and returns the first. They are valid until the next call. */
struct figure_row *results_add_figures(struct results *r, size_t count);

static inline double figure_median(const struct figure_row *row)
{
	return spread_of(&row->values).median;
}

void results_add_target(struct results *r, const char *subject, const char *what, double value,
			bool at_least, double bound);

void results_print_text(FILE *out, const struct results *r, const struct workdir *workdir);
void results_print_json(FILE *out, const struct results *r, const struct workdir *workdir);
void results_free(struct results *r);
