#include "report/group/groups.h"

static bool has_values(const struct grouping *g, const struct group *group, const uint64_t *values)
{
	for (size_t i = 0; i < g->keys.len; i++) {
		if (group->values[i] != values[i])
			return false;
	}
	return true;
}

/* Leaves @hash at the key that the group has, or would have. */
static struct group *search(const struct grouping *g, const uint64_t *values, uint64_t *hash)
{
	struct group *group;

	*hash = 0;
	for (size_t i = 0; i < g->keys.len; i++)
		*hash = (*hash ^ *hash >> 31 ^ values[i]) * 0xd6e8feb86659fd93ULL;
	while ((group = (struct group *)map_get(&g->index, *hash)) && !has_values(g, group, values))
		++*hash;
	return group;
}

struct group *grouping_find(const struct grouping *g, const uint64_t *values)
{
	uint64_t hash;

	return search(g, values, &hash);
}

struct group *grouping_find_or_add(struct grouping *g, const uint64_t *values)
{
	size_t bytes = g->keys.len * sizeof(*values);
	uint64_t hash;

	if (g->last && has_values(g, g->last, values))
		return g->last;
	g->last = search(g, values, &hash);
	if (!g->last) {
		*array_push(&g->groups) = g->last = xcalloc(1, sizeof(*g->last) + bytes);
		memcpy(g->last->values, values, bytes);
		map_put(&g->index, hash, (uintptr_t)g->last);
	}
	return g->last;
}

static void add_group(struct group *to, struct group *from)
{
	to->samples += from->samples;
	to->period += from->period;
	to->major += from->major;
	to->latency_ns += from->latency_ns;
	latencies_merge(&to->latencies, &from->latencies);
	to->cycles += from->cycles;
	latencies_merge(&to->weights, &from->weights);
	to->populated_bytes += from->populated_bytes;
	for (int i = 0; i < POPULATED_SOURCES; i++)
		to->populated_by[i] += from->populated_by[i];
	to->lower_bound |= from->lower_bound;
	to->uncertain |= from->uncertain;
	if (from->footprint) {
		to->footprint = to->footprint ? to->footprint : xcalloc(1, sizeof(*to->footprint));
		to->footprint->touched_bytes += footprint_touched(from->footprint);
		to->footprint->allocated_bytes += from->footprint->allocated_bytes;
		to->footprint->blocks += from->footprint->blocks;
	}
	if (from->name && from->name_time >= to->name_time) {
		to->name = from->name;
		to->name_time = from->name_time;
	}
}

void grouping_merge(struct grouping *to, struct grouping *from)
{
	if (!to->groups.len) {
		struct grouping empty = *to;

		*to = *from;
		*from = empty;
	}
	array_for_each (group, &from->groups)
		add_group(grouping_find_or_add(to, (*group)->values), *group);
	grouping_free(from);
}

static int compare_names(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(b != NULL, a != NULL);
}

static int compare_values(enum sort_key key, uint64_t a, uint64_t b)
{
	const char *const *left = (const char *const *)a, *const *right = (const char *const *)b;

	if (key_is_string(key))
		return compare_names((const char *)a, (const char *)b);
	if (key == KEY_PID || key == KEY_TID)
		return COMPARE(a << 32 | a >> 32, b << 32 | b >> 32);
	if (key < KEY_SYM)
		return COMPARE(a, b);
	/* Both kinds are runs of interned names, which differ somewhere. */
	while (*left == *right) {
		left++;
		right++;
	}
	return compare_names(*left, *right);
}

static int compare_groups(const void *left, const void *right, void *grouping)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
	const struct key_list *keys = &((const struct grouping *)grouping)->keys;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	for (size_t i = 0; i < keys->len; i++) {
		if (a->values[i] != b->values[i])
			return compare_values(keys->items[i], a->values[i], b->values[i]);
	}
	return 0;
}

void grouping_rank(struct grouping *g, enum ranking by)
{
	bool measured = false;

	array_for_each (group, &g->groups)
		measured |= (*group)->latencies.count || (*group)->weights.count;
	array_for_each (each, &g->groups) {
		struct group *group = *each;

		/* A group is of one event, so it has at most one of the two. */
		if (by == BY_TIME)
			group->weight =
				measured ? group->latency_ns + group->cycles : group->period;
		else
			group->weight = by == BY_BYTES ? group->populated_bytes : group->samples;
	}
	if (g->groups.len)
		qsort_r(g->groups.items, g->groups.len, sizeof(*g->groups.items), compare_groups,
			g);
}

void grouping_free(struct grouping *g)
{
	array_for_each (group, &g->groups) {
		latencies_free(&(*group)->latencies);
		latencies_free(&(*group)->weights);
		free((*group)->footprint);
		free(*group);
	}
	array_free(&g->groups);
	map_free(&g->index);
	g->last = NULL;
}
