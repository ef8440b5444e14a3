#include "report/heap/usage.h"

static void free_site(void *site)
{
	map_free_values(&((struct heap_site *)site)->stacks);
	free(site);
}

void heap_usage_free(struct heap_usage *u)
{
	map_free_with(&u->sites, free_site);
	title_free(&u->title);
	names_free(&u->notes);
	intern_free(&u->pool);
}

/* Ties go by the other measures, and then by name, so that the order is the same in every run. */
static int compare_sums(const uint64_t *a, const uint64_t *b, enum heap_measure by)
{
	int order = COMPARE(b[by], a[by]);

	for (int m = 0; !order && m < HEAP_MEASURES; m++)
		order = COMPARE(b[m], a[m]);
	return order;
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int compare_sites(const void *one, const void *other, void *by)
{
	const struct heap_site *a = *(const struct heap_site *const *)one;
	const struct heap_site *b = *(const struct heap_site *const *)other;
	int order = compare_sums(a->sums, b->sums, *(enum heap_measure *)by);

	return order ? order : compare_names(a->name, b->name);
}

static int compare_stacks(const void *one, const void *other, void *by)
{
	const struct heap_stack *a = *(const struct heap_stack *const *)one;
	const struct heap_stack *b = *(const struct heap_stack *const *)other;
	size_t a_depth = a->stack ? a->stack->depth : 0, b_depth = b->stack ? b->stack->depth : 0;
	int order = compare_sums(a->sums, b->sums, *(enum heap_measure *)by);

	for (size_t i = 0; !order && i < MIN(a_depth, b_depth); i++) {
		const struct cpu_frame *f = &a->stack->frames[i], *g = &b->stack->frames[i];

		order = compare_names(f->function, g->function);
		order = order ? order : COMPARE(f->line, g->line);
	}
	return order ? order : COMPARE(a_depth, b_depth);
}

struct heap_sites heap_rank_sites(const struct heap_usage *u, enum heap_measure by)
{
	struct heap_sites all = { 0 };

	map_for_each (slot, &u->sites)
		*array_push(&all) = slot->ptr;
	if (all.len)
		qsort_r(all.items, all.len, sizeof(void *), compare_sites, &by);
	return all;
}

struct heap_stacks heap_rank_stacks(const struct heap_site *site, enum heap_measure by)
{
	struct heap_stacks all = { 0 };

	map_for_each (slot, &site->stacks)
		*array_push(&all) = slot->ptr;
	if (all.len)
		qsort_r(all.items, all.len, sizeof(void *), compare_stacks, &by);
	return all;
}
