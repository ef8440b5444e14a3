#include "base/cpumask.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/file.h"

int cpumask_next(const struct cpumask *m, int from)
{
	for (; from < MAX_CPUS; from = (from | 63) + 1) {
		uint64_t rest = m->bits[from / 64] >> (from % 64);

		if (rest)
			return from + __builtin_ctzll(rest);
	}
	return -1;
}

int cpumask_count(const struct cpumask *m)
{
	int count = 0;

	for (size_t i = 0; i < ARRAY_LEN(m->bits); i++)
		count += __builtin_popcountll(m->bits[i]);
	return count;
}

void cpumask_intersect(struct cpumask *m, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_LEN(m->bits); i++)
		m->bits[i] &= other->bits[i];
}

void cpumask_unite(struct cpumask *m, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_LEN(m->bits); i++)
		m->bits[i] |= other->bits[i];
}

void cpumask_subtract(struct cpumask *m, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_LEN(m->bits); i++)
		m->bits[i] &= ~other->bits[i];
}

/* Reads a CPU number with the white space around it; -1 if there is none. */
static int take_cpu(const char **at)
{
	unsigned long cpu;
	char *end;

	*at += strspn(*at, " \t");
	if (!isdigit((unsigned char)**at))
		return -1;
	cpu = strtoul(*at, &end, 10);
	*at = end + strspn(end, " \t");
	return cpu < MAX_CPUS ? (int)cpu : -1;
}

bool cpumask_parse(struct cpumask *m, const char *list)
{
	*m = (struct cpumask){ 0 };
	while (*(list += strspn(list, ", \t\r\n"))) {
		int first = take_cpu(&list), last = first;

		if (*list == '-') {
			list++;
			last = take_cpu(&list);
		}
		if (first < 0 || last < first)
			return false;
		while (first <= last)
			cpumask_add(m, first++);
	}
	return true;
}

bool cpumask_read(struct cpumask *m, const char *path, ...)
{
	va_list args;
	char *list;
	bool valid;

	va_start(args, path);
	list = file_vread_text(path, args);
	va_end(args);
	valid = list && cpumask_parse(m, list);
	if (!valid)
		*m = (struct cpumask){ 0 };
	free(list);
	return valid;
}

char *cpumask_format(const struct cpumask *m)
{
	struct buffer list = { 0 };

	cpumask_for_each (cpu, m) {
		if (!cpumask_has(m, cpu - 1))
			buffer_printf(&list, "%s%d", list.len ? "," : "", cpu);
		else if (!cpumask_has(m, cpu + 1))
			buffer_printf(&list, "-%d", cpu);
	}
	return buffer_string(&list);
}

int cpumask_get_affinity(struct cpumask *m)
{
	return sched_getaffinity(0, sizeof(*m), (cpu_set_t *)m) ? -errno : 0;
}

int cpumask_set_affinity(const struct cpumask *m)
{
	return sched_setaffinity(0, sizeof(*m), (const cpu_set_t *)m) ? -errno : 0;
}
