#include "record/plan/placement.h"

#include <strings.h>

#include "base/text.h"
#include "base/units.h"

int thread_spec_parse(struct thread_spec *spec, const char *text, struct error *err)
{
	static const struct {
		const char *name;
		enum thread_layout layout;
	} names[] = {
		{ "cpu", THREADS_PER_CPU },	    { "core", THREADS_PER_CORE },
		{ "package", THREADS_PER_PACKAGE }, { "socket", THREADS_PER_PACKAGE },
		{ "numa", THREADS_PER_NODE },	    { "node", THREADS_PER_NODE },
	};
	uint64_t count;

	*spec = (struct thread_spec){ THREADS_PER_CPU, 0 };
	if (!text || !*text)
		return 0;
	if (parse_u64(text, &count) && count) {
		*spec = (struct thread_spec){ THREADS_COUNTED, count };
		return 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcasecmp(text, names[i].name)) {
			spec->layout = names[i].layout;
			return 0;
		}
	}
	return fail_usage(err,
			  "bad --threads '%s'. Give a number above 0, cpu, core, package or numa.",
			  text);
}

/* Neighbours in this order share the most cache. */
static int compare_places(const void *left, const void *right)
{
	const struct cpu_place *a = left, *b = right;

	if (a->node != b->node)
		return COMPARE(a->node, b->node);
	if (a->package != b->package)
		return COMPARE(a->package, b->package);
	return a->core != b->core ? COMPARE(a->core, b->core) : COMPARE(a->cpu, b->cpu);
}

static void assign(struct reader_place *reader, const struct cpu_place *place)
{
	if (cpumask_next(&reader->cpus, 0) < 0)
		reader->node = place->node;
	else if (reader->node != place->node)
		reader->node = -1;
	cpumask_add(&reader->cpus, place->cpu);
}

static int group_of(const struct cpu_place *place, enum thread_layout layout)
{
	switch (layout) {
	case THREADS_PER_CORE:
		return place->core;
	case THREADS_PER_PACKAGE:
		return place->package;
	case THREADS_PER_NODE:
		return place->node;
	default:
		return place->cpu;
	}
}

static void split_by_group(struct placement *p, const struct cpu_place *cpus, size_t count,
			   enum thread_layout layout)
{
	int *groups = xcalloc(count, sizeof(*groups));

	for (size_t i = 0; i < count; i++) {
		size_t reader = 0;

		while (reader < p->len && groups[reader] != group_of(&cpus[i], layout))
			reader++;
		groups[reader] = group_of(&cpus[i], layout);
		assign(reader < p->len ? &p->items[reader] : array_push(p), &cpus[i]);
	}
	free(groups);
}

static void split_evenly(struct placement *p, const struct cpu_place *cpus, size_t count,
			 size_t readers)
{
	for (size_t r = 0; r < readers; r++) {
		struct reader_place *reader = array_push(p);

		for (size_t i = r * count / readers; i < (r + 1) * count / readers; i++)
			assign(reader, &cpus[i]);
	}
}

struct node_share {
	size_t first, cpus, readers;
};

static void split_by_count(struct placement *p, struct cpu_place *cpus, size_t count,
			   size_t readers)
{
	struct node_share *shares = xcalloc(count, sizeof(*shares));
	size_t nodes = 0;

	qsort(cpus, count, sizeof(*cpus), compare_places);
	for (size_t i = 0; i < count; i++) {
		if (!i || cpus[i].node != cpus[i - 1].node)
			shares[nodes++] = (struct node_share){ .first = i, .readers = 1 };
		shares[nodes - 1].cpus++;
	}
	/* Each further reader goes to the node whose readers have the most CPUs each. */
	for (size_t given = nodes; given < readers; given++) {
		struct node_share *busiest = shares;

		for (struct node_share *s = shares; s < shares + nodes; s++) {
			if (s->cpus * busiest->readers > busiest->cpus * s->readers)
				busiest = s;
		}
		busiest->readers++;
	}
	if (readers < nodes)
		split_evenly(p, cpus, count, readers);
	for (size_t i = 0; readers >= nodes && i < nodes; i++)
		split_evenly(p, cpus + shares[i].first, shares[i].cpus, shares[i].readers);
	free(shares);
}

static void adopt_unsampled(struct placement *p, const struct cpu_place *place)
{
	struct reader_place *best = NULL;
	int best_cost = 0;

	array_for_each (reader, p) {
		int cost = cpumask_count(&reader->cpus) + (reader->node != place->node) * MAX_CPUS;

		if (!best || cost < best_cost) {
			best = reader;
			best_cost = cost;
		}
	}
	if (best)
		cpumask_add(&best->cpus, place->cpu);
}

void placement_make(struct placement *p, const struct topology *t, const struct cpumask *sampled,
		    struct thread_spec spec)
{
	struct cpu_place *cpus = xcalloc(t->cpus.len, sizeof(*cpus));
	size_t count = 0;

	*p = (struct placement){ 0 };
	array_for_each (place, &t->cpus) {
		if (cpumask_has(sampled, place->cpu))
			cpus[count++] = *place;
	}
	if (spec.layout == THREADS_COUNTED && spec.count < count)
		split_by_count(p, cpus, count, spec.count);
	else
		split_by_group(p, cpus, count, spec.layout);
	free(cpus);

	array_for_each (reader, p) {
		reader->affinity = reader->cpus;
		cpumask_intersect(&reader->affinity, &t->housekeeping);
		if (!cpumask_count(&reader->affinity))
			reader->affinity = topology_housekeeping(t, reader->node);
	}
	array_for_each (place, &t->cpus) {
		if (!cpumask_has(sampled, place->cpu))
			adopt_unsampled(p, place);
	}
}
