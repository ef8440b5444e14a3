#include "report/group/groups.h"

static bool has_values(const struct grouping *g, const struct group *group, const uint64_t *values)
{
	for (size_t i = 0; i < g->keys.len; i++) {
		if (group->values[i] != values[i])
			return false;
	}
	return true;
}

/* Returns the slot that has the group with @values, or the empty one where it belongs. */
static struct group **slot_of(const struct grouping *g, const uint64_t *values)
{
	uint64_t hash = 0, at;

	for (size_t i = 0; i < g->keys.len; i++)
		hash = (hash ^ hash >> 31 ^ values[i]) * 0xd6e8feb86659fd93ULL;
	at = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL >> (64 - __builtin_ctzll(g->slot_count));
	while (g->slots[at] && !has_values(g, g->slots[at], values))
		at = (at + 1) & (g->slot_count - 1);
	return &g->slots[at];
}

/* The old table is freed first, because the list of groups is enough to fill the new one. */
static void make_slots(struct grouping *g, size_t count)
{
	free(g->slots);
	g->slots = xcalloc(count, sizeof(*g->slots));
	g->slot_count = count;
	array_for_each (group, &g->groups)
		*slot_of(g, (*group)->values) = *group;
}

struct group *grouping_find(const struct grouping *g, const uint64_t *values)
{
	return g->slots ? *slot_of(g, values) : NULL;
}

static void group_free(struct group *group)
{
	if (group) {
		latencies_free(&group->costs);
		free(group->footprint);
		free(group->amounts);
	}
	free(group);
}

void group_add_sums(struct group *to, const struct group *from)
{
	for (int i = 0; i < MEASURES; i++)
		to->sums[i] += from->sums[i];
	if (to->amounts && from->amounts)
		amounts_merge(to->amounts, from->amounts);
	to->populated_sources |= from->populated_sources;
	to->in_cycles |= from->in_cycles;
	to->lower_bound |= from->lower_bound;
	to->uncertain |= from->uncertain;
	if (from->name && from->name_time >= to->name_time) {
		to->name = from->name;
		to->name_time = from->name_time;
	}
}

/* Adds all of @from to @to, and frees it. */
static void absorb(struct group *to, struct group *from)
{
	group_add_sums(to, from);
	latencies_merge(&to->costs, &from->costs);
	if (to->footprint && from->footprint) {
		to->footprint->touched_bytes += from->footprint->touched_bytes;
		to->footprint->allocated_bytes += from->footprint->allocated_bytes;
		to->footprint->blocks += from->footprint->blocks;
	}
	group_free(from);
}

/* Takes @group, whose values no group of @g has yet. */
static void insert(struct grouping *g, struct group *group)
{
	if (2 * g->groups.len >= g->slot_count)
		make_slots(g, MAX(2 * g->slot_count, 16));
	*slot_of(g, group->values) = group;
	*array_push(&g->groups) = group;
}

struct group *grouping_find_or_add(struct grouping *g, const uint64_t *values)
{
	size_t bytes = g->keys.len * sizeof(*values);
	struct group *group;

	if ((g->last && has_values(g, g->last, values)) || (g->last = grouping_find(g, values)))
		return g->last;
	if (g->max_groups && g->groups.len >= g->max_groups) {
		grouping_trim(g, g->max_groups / 2);
		g->overflowed = true;
	}
	group = xcalloc(1, sizeof(*group) + bytes);
	group->serial = g->serials++;
	group->footprint = g->has_footprints ? xcalloc(1, sizeof(*group->footprint)) : NULL;
	if (key_list_has(&g->keys, KEY_CAUSE))
		group->amounts = xcalloc(1, sizeof(*group->amounts));
	memcpy(group->values, values, bytes);
	insert(g, group);
	return g->last = group;
}

void groupings_add(struct grouping *groupings, size_t count, struct key_reader *k,
		   const struct item *sample, bool lower_bound)
{
	const struct identity *who = &k->resolver.who;
	const struct completion *end = &sample->completion;
	uint64_t sums[MEASURES];
	uint64_t all[KEY_COUNT], values[KEY_COUNT], known = 0;

	sample_measures(sample, sums);
	for (struct grouping *g = groupings; g < groupings + count; g++) {
		const char *name = sample->object.origin ? sample->object.origin->site : NULL;
		struct group *group;
		uint64_t keys = 0;

		for (size_t i = 0; i < g->keys.len; i++) {
			enum sort_key key = g->keys.items[i];

			values[i] = all[key] =
				known >> key & 1 ? all[key] : key_value(k, key, sample);
			keys |= 1ULL << key;
		}
		known |= keys;
		if (keys & (1 << KEY_PID | 1 << KEY_TID))
			name = keys >> KEY_TID & 1 || !who->program ? who->comm
								    : who->program->name;
		group = grouping_find_or_add(g, values);
		for (int i = 0; i < MEASURES; i++)
			group->sums[i] += sums[i];
		if (end->known || sums[SUM_COST]) {
			latencies_add(&group->costs, sums[SUM_COST]);
			group->in_cycles = !end->known;
		}
		group->populated_sources |= 1 << sample->populated.source;
		group->lower_bound |= lower_bound;
		group->uncertain |= sample->uncertain;
		if (group->amounts)
			amounts_add(group->amounts, &sample->why);
		if (group->footprint)
			footprint_add(group->footprint, &k->resolver, sample);
		if (name && sample->time >= group->name_time) {
			group->name = name;
			group->name_time = sample->time;
		}
	}
}

void grouping_merge(struct grouping *to, struct grouping *from)
{
	free(from->slots);
	from->slots = NULL;
	array_for_each (group, &from->groups) {
		struct group *twin = grouping_find(to, (*group)->values);

		if (twin)
			absorb(twin, *group);
		else
			insert(to, *group);
	}
	from->groups.len = 0;
	grouping_free(from);
}

/* Without @keys, groups of equal score stay in the order that they appeared. */
static int compare_groups(const void *left, const void *right, void *context)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
	const struct key_list *keys = context;

	if (a->score != b->score)
		return COMPARE(b->score, a->score);
	for (size_t i = 0; keys && i < keys->len; i++) {
		if (a->values[i] != b->values[i])
			return key_compare(keys->items[i], a->values[i], b->values[i]);
	}
	return COMPARE(a->serial, b->serial);
}

static void sort_groups(struct grouping *g, struct key_list *keys)
{
	if (g->groups.len)
		qsort_r(g->groups.items, g->groups.len, sizeof(*g->groups.items), compare_groups,
			keys);
}

/* A reader may sort by any column, so a group with few faults that took long must stay too. */
void grouping_trim(struct grouping *g, size_t limit)
{
	size_t len = g->groups.len;

	array_for_each (group, &g->groups)
		(*group)->score = 0;
	for (int i = 0; i < MEASURES; i++) {
		uint64_t whole = g->rest ? g->rest->sums[i] : 0;

		array_for_each (group, &g->groups)
			whole += (*group)->sums[i];
		for (size_t at = 0; whole && i != SUM_MAJOR && at < len; at++) {
			struct group *group = g->groups.items[at];

			group->score = MAX(group->score, (double)group->sums[i] / (double)whole);
		}
	}
	sort_groups(g, NULL);
	for (size_t i = limit; i < len; i++) {
		if (g->rest)
			absorb(g->rest, g->groups.items[i]);
		else
			g->rest = g->groups.items[i];
	}
	g->groups.len = MIN(len, limit);
	g->last = NULL;
	make_slots(g, MAX(g->slot_count, 16));
}

void grouping_rank(struct grouping *g, enum measure by, const struct grouping *events)
{
	int at = events ? key_list_find(&g->keys, KEY_EVENT) : -1;

	array_for_each (each, &g->groups) {
		struct group *group = *each;
		const struct group *all = at < 0 ? NULL : grouping_find(events, &group->values[at]);

		group->score = (double)group->sums[by];
		if (all && all->sums[by])
			group->score /= (double)all->sums[by] / (double)all->sums[SUM_SAMPLES];
	}
	sort_groups(g, &g->keys);
}

void grouping_free(struct grouping *g)
{
	array_for_each (group, &g->groups)
		group_free(*group);
	group_free(g->rest);
	array_free(&g->groups);
	free(g->slots);
	g->slots = NULL;
	g->slot_count = 0;
	g->last = g->rest = NULL;
}

enum populated_source group_populated_source(const struct group *g)
{
	if (g->populated_sources <= 1 << POPULATED_UNKNOWN)
		return POPULATED_UNKNOWN;
	if (g->populated_sources & (1 << POPULATED_APPROXIMATE | 1 << POPULATED_UNKNOWN))
		return POPULATED_APPROXIMATE;
	return g->populated_sources >> POPULATED_PAGE_SIZE & 1 ? POPULATED_PAGE_SIZE
							       : POPULATED_MEASURED;
}
