/* A set of CPU numbers, in the layout that sched_setaffinity() takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_CPUS 8192

struct cpumask {
	uint64_t bits[MAX_CPUS / 64];
};

static inline bool cpumask_has(const struct cpumask *m, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && (m->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpumask_add(struct cpumask *m, int cpu)
{
	m->bits[cpu / 64] |= 1ULL << (cpu % 64);
}

/* Returns the lowest CPU in @m that is at least @from, or -1 if there is none. */
int cpumask_next(const struct cpumask *m, int from);

#define cpumask_for_each(cpu, m)                                                                   \
	for (int(cpu) = cpumask_next(m, 0); (cpu) >= 0; (cpu) = cpumask_next(m, (cpu) + 1))

int cpumask_count(const struct cpumask *m);
void cpumask_intersect(struct cpumask *m, const struct cpumask *other);
void cpumask_unite(struct cpumask *m, const struct cpumask *other);
void cpumask_subtract(struct cpumask *m, const struct cpumask *other);

/* Parses a list such as "0-3,8, 10 - 11". An empty list is valid. */
bool cpumask_parse(struct cpumask *m, const char *list);

/* Parses the list in a file of sysfs. If the file is missing, empties @m and returns false. */
__attribute__((format(printf, 2, 3))) bool cpumask_read(struct cpumask *m, const char *path, ...);

/* Returns @m as a list that cpumask_parse() accepts. The caller frees it. */
char *cpumask_format(const struct cpumask *m);

/* These get and set the calling thread's affinity, and return 0 or a negative errno. */
int cpumask_get_affinity(struct cpumask *m);
int cpumask_set_affinity(const struct cpumask *m);
