#include "record/plan/topology.h"

#include "base/file.h"

#define CPU_DIR "%s/devices/system/cpu"

static void load_nodes(struct topology *t, const char *sysfs)
{
	struct cpumask nodes, cpus; /* nodes are listed as CPUs are */

	cpumask_read(&nodes, "%s/devices/system/node/online", sysfs);
	cpumask_for_each (node, &nodes) {
		cpumask_read(&cpus, "%s/devices/system/node/node%d/cpulist", sysfs, node);
		cpumask_intersect(&cpus, &t->online);
		t->nodes += cpumask_count(&cpus) > 0;
		array_for_each (place, &t->cpus) {
			if (cpumask_has(&cpus, place->cpu))
				place->node = node;
		}
	}
	t->nodes = MAX(t->nodes, 1);
}

static void load_housekeeping(struct topology *t, const char *sysfs, const struct cpumask *allowed)
{
	struct cpumask usable = *allowed, quiet;

	cpumask_intersect(&usable, &t->online);
	t->housekeeping = usable;
	cpumask_read(&quiet, CPU_DIR "/isolated", sysfs);
	cpumask_subtract(&t->housekeeping, &quiet);
	cpumask_read(&quiet, CPU_DIR "/nohz_full", sysfs);
	cpumask_subtract(&t->housekeeping, &quiet);
	if (!cpumask_count(&t->housekeeping))
		t->housekeeping = usable;
}

void topology_load(struct topology *t, const char *sysfs, const struct cpumask *allowed)
{
	*t = (struct topology){ 0 };
	if (!cpumask_read(&t->online, CPU_DIR "/online", sysfs))
		t->online = *allowed;
	cpumask_for_each (cpu, &t->online) {
		*array_push(&t->cpus) = (struct cpu_place){
			.cpu = cpu,
			.package = file_read_number(
				0, CPU_DIR "/cpu%d/topology/physical_package_id", sysfs, cpu),
			/* core_id repeats across dies; the first sibling names a core for sure. */
			.core = file_read_number(
				cpu, CPU_DIR "/cpu%d/topology/thread_siblings_list", sysfs, cpu),
		};
	}
	t->watched = t->online;
	t->online_count = t->cpus.len;
	load_nodes(t, sysfs);
	load_housekeeping(t, sysfs, allowed);
}

void topology_narrow(struct topology *t, const struct cpumask *reachable)
{
	size_t kept = 0;

	cpumask_intersect(&t->watched, reachable);
	array_for_each (place, &t->cpus) {
		if (cpumask_has(&t->watched, place->cpu))
			t->cpus.items[kept++] = *place;
	}
	t->cpus.len = kept;
}

void topology_free(struct topology *t)
{
	array_free(&t->cpus);
}

struct cpumask topology_housekeeping(const struct topology *t, int node)
{
	struct cpumask local = { 0 };

	array_for_each (place, &t->cpus) {
		if (place->node == node && cpumask_has(&t->housekeeping, place->cpu))
			cpumask_add(&local, place->cpu);
	}
	return cpumask_count(&local) ? local : t->housekeeping;
}
