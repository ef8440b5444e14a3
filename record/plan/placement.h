/* Which reader drains which CPUs, and where it runs. */
#pragma once

#include "base/message.h"
#include "record/plan/topology.h"

enum thread_layout {
	THREADS_PER_CPU,
	THREADS_PER_CORE,
	THREADS_PER_PACKAGE,
	THREADS_PER_NODE,
	THREADS_COUNTED,
};

struct thread_spec {
	enum thread_layout layout;
	size_t count; /* THREADS_COUNTED */
};

/* Reads the argument of --threads; NULL is the default. */
int thread_spec_parse(struct thread_spec *spec, const char *text, struct error *err);

struct reader_place {
	struct cpumask cpus; /* whose rings it drains */
	struct cpumask affinity;
	int node; /* of its sampled CPUs; -1 if they span several */
};

struct placement {
	struct reader_place *items;
	size_t len, cap;
};

/*
 * Divides the @sampled CPUs, which must be online and not none, among at most as many readers.
 * Every other watched CPU is added to one of those readers.
 */
void placement_make(struct placement *p, const struct topology *t, const struct cpumask *sampled,
		    struct thread_spec spec);
