/* The CPUs of a machine, and which of them the recorder may run on. */
#pragma once

#include "base/alloc.h"
#include "base/cpumask.h"

struct cpu_place {
	int cpu, node, package, core;
};

struct topology {
	ARRAY(struct cpu_place) cpus; /* the watched ones, in order */
	struct cpumask online;
	struct cpumask watched; /* the online ones on which the target can run */
	size_t online_count;
	struct cpumask housekeeping; /* allowed to us, and neither isolated nor nohz_full */
	int nodes;		     /* that have CPUs */
};

/* @sysfs is "/sys" outside tests. @allowed is the recorder's affinity. */
void topology_load(struct topology *t, const char *sysfs, const struct cpumask *allowed);

/* Stops watching the CPUs that are not in @reachable. */
void topology_narrow(struct topology *t, const struct cpumask *reachable);
void topology_free(struct topology *t);

/* The housekeeping CPUs of @node; all of them if it has none, or if @node is -1. */
struct cpumask topology_housekeeping(const struct topology *t, int node);
