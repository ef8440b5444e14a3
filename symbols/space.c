#include "symbols/space.h"

#include <sys/mman.h>

#include "base/map.h"

/* Forks with no exec between them. A lookup that finds nothing visits them all. */
#define MAX_ANCESTORS 256

/* How many of the sorted @words are at or below @limit. */
static size_t words_up_to(const uint64_t *words, size_t count, uint64_t limit)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (words[middle] <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t edges_up_to(const struct space_run *run, uint64_t address)
{
	return words_up_to(run->edges, run->leaves + 1, address);
}

static void collect_edges(struct space_run *run, const struct mapping *all)
{
	size_t count = 0;

	run->edges = xcalloc(2 * (run->end - run->first), sizeof(*run->edges));
	for (const struct mapping *m = all + run->first; m < all + run->end; m++) {
		run->edges[count++] = m->start;
		run->edges[count++] = m->end;
	}
	qsort(run->edges, count, sizeof(*run->edges), compare_words);
	for (size_t i = 1; i < count; i++) {
		if (run->edges[i] != run->edges[run->leaves])
			run->edges[++run->leaves] = run->edges[i];
	}
}

static void enter_in_node(struct space_run *run, size_t node, uint32_t index)
{
	if (run->node_items)
		run->node_items[--run->node_starts[node]] = index;
	else
		run->node_starts[node]++;
}

/* Counts on the first pass, and fills each node's list from its end on the second. */
static void enter_mappings(struct space_run *run, const struct mapping *all)
{
	for (size_t i = run->end; i-- > run->first;) {
		size_t low = run->leaves + edges_up_to(run, all[i].start) - 1;
		size_t high = run->leaves + edges_up_to(run, all[i].end) - 1;

		for (; low < high; low /= 2, high /= 2) {
			if (low & 1)
				enter_in_node(run, low++, i);
			if (high & 1)
				enter_in_node(run, --high, i);
		}
	}
}

static void replace_mappings(struct space *s, struct mapping *copy)
{
	if (s->generation)
		*array_push(&s->outgrown) = s->mappings.items;
	else
		free(s->mappings.items);
	s->mappings.items = copy;
}

void space_add(struct space *s, const struct mapping *mapping)
{
	if (s->generation && s->mappings.len == s->mappings.cap) {
		struct mapping *copy = xcalloc(s->mappings.cap *= 2, sizeof(*copy));

		replace_mappings(s,
				 memcpy(copy, s->mappings.items, s->mappings.len * sizeof(*copy)));
	}
	*array_push(&s->mappings) = *mapping;
}

static void drop_last_run(struct space *s)
{
	struct space_run *run = &s->runs.items[--s->runs.len];

	free(run->edges);
	free(run->node_starts);
	free(run->node_items);
}

/* Mappings come in time order, except those from /proc, which are dated back to 0. */
static void put_backdated_first(struct space *s)
{
	struct mapping *sorted, *next;
	size_t i = MAX(space_indexed(s), 1);

	while (i < s->mappings.len && (s->mappings.items[i].from || !s->mappings.items[i - 1].from))
		i++;
	if (i == s->mappings.len)
		return;
	next = sorted = xcalloc(s->mappings.cap, sizeof(*sorted));
	for (int dated = 0; dated < 2; dated++) {
		array_for_each (m, &s->mappings) {
			if ((m->from > 0) == dated)
				*next++ = *m;
		}
	}
	replace_mappings(s, sorted);
	while (s->runs.len)
		drop_last_run(s);
}

void space_index(struct space *s)
{
	struct space_run run = { .end = s->mappings.len };

	if (run.end == space_indexed(s))
		return;
	put_backdated_first(s);
	s->generation++;
	/* The new run takes in every earlier one that is not more than twice as long. */
	for (run.first = space_indexed(s); s->runs.len; drop_last_run(s)) {
		size_t earlier = s->runs.items[s->runs.len - 1].first;

		if (run.first - earlier > 2 * (run.end - run.first))
			break;
		run.first = earlier;
	}
	collect_edges(&run, s->mappings.items);
	run.node_starts = xcalloc(2 * run.leaves + 1, sizeof(*run.node_starts));
	enter_mappings(&run, s->mappings.items);
	for (size_t node = 1; node <= 2 * run.leaves; node++)
		run.node_starts[node] += run.node_starts[node - 1];
	run.node_items = xcalloc(run.node_starts[2 * run.leaves], sizeof(*run.node_items));
	enter_mappings(&run, s->mappings.items);
	/* Most spaces never get a second run, so the list has no spare room. */
	s->runs.items = xrealloc(s->runs.items, s->runs.cap = s->runs.len + 1, sizeof(run));
	s->runs.items[s->runs.len++] = run;
}

void space_fini(struct space *s)
{
	while (s->runs.len)
		drop_last_run(s);
	array_for_each (old, &s->outgrown)
		free(*old);
	array_free(&s->outgrown);
	array_free(&s->runs);
	array_free(&s->mappings);
}

/* A library's data stays, since the order of its mappings tells where its variables are. */
static bool *find_replaced(const struct space *s, uint64_t before, const uint64_t *forks,
			   size_t fork_count)
{
	bool *is_replaced = xcalloc(s->mappings.len, sizeof(*is_replaced));
	struct map code = { 0 }, first = { 0 }, latest = { 0 };

	array_for_each (m, &s->mappings) {
		if ((m->prot & PROT_EXEC) && m->file->kind != MAPPING_ANONYMOUS)
			map_put(&code, (uintptr_t)m->file->path, 1);
	}
	array_for_each (m, &s->mappings) {
		uint64_t range = m->start * 0x9e3779b97f4a7c15ULL + m->end;
		const struct mapping *old = map_get_ptr(&latest, range);

		if (!old)
			map_put_ptr(&first, range, m);
		map_put_ptr(&latest, range, m);
		if (old && old->from && old != map_get_ptr(&first, range) &&
		    old->start == m->start && old->end == m->end && m->from < before &&
		    !(old->prot & PROT_EXEC) && !map_get(&code, (uintptr_t)old->file->path))
			is_replaced[old - s->mappings.items] =
				words_up_to(forks, fork_count, old->from - 1) ==
				words_up_to(forks, fork_count, m->from);
	}
	map_free(&code);
	map_free(&first);
	map_free(&latest);
	return is_replaced;
}

void space_compact(struct space *s, uint64_t before, const uint64_t *forks, size_t fork_count)
{
	bool *is_replaced = find_replaced(s, before, forks, fork_count);
	struct space kept = { s->parent, s->forked_at };

	for (size_t i = 0; i < s->mappings.len; i++) {
		if (!is_replaced[i])
			*array_push(&kept.mappings) = s->mappings.items[i];
	}
	kept.generation = s->generation;
	space_index(&kept);
	space_fini(s);
	*s = kept;
	free(is_replaced);
}

/* The node's latest mapping at @time. @until is lowered to the time of its next one. */
static const struct mapping *search_node(const struct space_run *run, const struct mapping *all,
					 size_t node, uint64_t time, uint64_t *until)
{
	size_t first = run->node_starts[node], end = run->node_starts[node + 1];
	size_t low = first, high = end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[run->node_items[middle]].from <= time)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < end)
		*until = MIN(*until, all[run->node_items[low]].from);
	return low > first ? &all[run->node_items[low - 1]] : NULL;
}

static const struct mapping *search_run(const struct space_run *run, const struct mapping *all,
					uint64_t address, uint64_t time, struct space_cache *cache,
					uint64_t *until)
{
	const struct mapping *latest = NULL;
	size_t below;

	if (!run->leaves)
		return NULL;
	below = edges_up_to(run, address);
	if (below)
		cache->low = MAX(cache->low, run->edges[below - 1]);
	if (below <= run->leaves)
		cache->high = MIN(cache->high, run->edges[below]);
	if (!below || below > run->leaves)
		return NULL;
	for (size_t node = run->leaves + below - 1; node; node /= 2) {
		const struct mapping *found = search_node(run, all, node, time, until);

		if (found && (!latest || found > latest))
			latest = found;
	}
	return latest;
}

/* A later run has later mappings, so the first answer that is found stands. */
static const struct mapping *search_own(const struct space *s, uint64_t address, uint64_t time,
					struct space_cache *cache, uint64_t *until)
{
	const struct mapping *found = NULL;

	for (size_t i = s->runs.len; !found && i--;)
		found = search_run(&s->runs.items[i], s->mappings.items, address, time, cache,
				   until);
	return found;
}

const struct mapping *space_search(const struct space *s, uint64_t address, uint64_t time,
				   struct space_cache *cache)
{
	uint64_t ignored = UINT64_MAX;

	*cache = (struct space_cache){ .space = s, .high = UINT64_MAX, .until = UINT64_MAX };
	if (!s)
		return NULL;
	cache->generation = s->generation;
	cache->mapping = search_own(s, address, time, cache, &cache->until);
	cache->from = cache->mapping ? cache->mapping->from : 0;
	for (int i = 0; !cache->mapping && s->parent && i < MAX_ANCESTORS; i++, s = s->parent)
		cache->mapping = search_own(s->parent, address, s->forked_at, cache, &ignored);
	return cache->mapping;
}
