#include "symbols/space.h"

/* Forks with no exec between them. A lookup that finds nothing visits them all. */
#define MAX_ANCESTORS 256

/* How many edges are at or below @address. */
static size_t edges_up_to(const struct space *s, uint64_t address)
{
	size_t low = 0, high = s->leaves + 1;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (s->edges[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void collect_edges(struct space *s)
{
	size_t count = 0;

	s->edges = xcalloc(2 * s->mappings.len, sizeof(*s->edges));
	array_for_each (m, &s->mappings) {
		s->edges[count++] = m->start;
		s->edges[count++] = m->end;
	}
	qsort(s->edges, count, sizeof(*s->edges), compare_words);
	for (size_t i = 1; i < count; i++) {
		if (s->edges[i] != s->edges[s->leaves])
			s->edges[++s->leaves] = s->edges[i];
	}
}

static void enter_in_node(struct space *s, size_t node, uint32_t index)
{
	if (s->node_items)
		s->node_items[--s->node_starts[node]] = index;
	else
		s->node_starts[node]++;
}

/* Counts on the first pass, and fills each node's list from its end on the second. */
static void enter_mappings(struct space *s)
{
	for (size_t i = s->mappings.len; i--;) {
		size_t low = s->leaves + edges_up_to(s, s->mappings.items[i].start) - 1;
		size_t high = s->leaves + edges_up_to(s, s->mappings.items[i].end) - 1;

		for (; low < high; low /= 2, high /= 2) {
			if (low & 1)
				enter_in_node(s, low++, i);
			if (high & 1)
				enter_in_node(s, --high, i);
		}
	}
}

/* Mappings come in time order, except those from /proc, which are dated back to 0. */
static void put_backdated_first(struct space *s)
{
	struct mapping *sorted = xcalloc(s->mappings.len, sizeof(*sorted)), *next = sorted;

	for (int dated = 0; dated < 2; dated++) {
		array_for_each (m, &s->mappings) {
			if ((m->from > 0) == dated)
				*next++ = *m;
		}
	}
	free(s->mappings.items);
	s->mappings.items = sorted;
	s->mappings.cap = s->mappings.len;
}

void space_index(struct space *s)
{
	s->generation++;
	if (s->mappings.len == s->indexed)
		return;
	free(s->edges);
	free(s->node_starts);
	free(s->node_items);
	s->node_items = NULL;
	s->leaves = 0;
	s->indexed = s->mappings.len;
	put_backdated_first(s);
	collect_edges(s);
	s->node_starts = xcalloc(2 * s->leaves + 1, sizeof(*s->node_starts));
	enter_mappings(s);
	for (size_t node = 1; node <= 2 * s->leaves; node++)
		s->node_starts[node] += s->node_starts[node - 1];
	s->node_items = xcalloc(s->node_starts[2 * s->leaves], sizeof(*s->node_items));
	enter_mappings(s);
}

void space_fini(struct space *s)
{
	array_free(&s->mappings);
	free(s->edges);
	free(s->node_starts);
	free(s->node_items);
}

/* The node's latest mapping at @time. @until is lowered to the time of its next one. */
static const struct mapping *search_node(const struct space *s, size_t node, uint64_t time,
					 uint64_t *until)
{
	const struct mapping *all = s->mappings.items;
	size_t first = s->node_starts[node], end = s->node_starts[node + 1];
	size_t low = first, high = end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[s->node_items[middle]].from <= time)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < end)
		*until = MIN(*until, all[s->node_items[low]].from);
	return low > first ? &all[s->node_items[low - 1]] : NULL;
}

static const struct mapping *search_own(const struct space *s, uint64_t address, uint64_t time,
					struct space_cache *cache, uint64_t *until)
{
	const struct mapping *latest = NULL;
	size_t below;

	if (!s->leaves)
		return NULL;
	below = edges_up_to(s, address);
	if (below)
		cache->low = MAX(cache->low, s->edges[below - 1]);
	if (below <= s->leaves)
		cache->high = MIN(cache->high, s->edges[below]);
	if (!below || below > s->leaves)
		return NULL;
	for (size_t node = s->leaves + below - 1; node; node /= 2) {
		const struct mapping *found = search_node(s, node, time, until);

		if (found && (!latest || found > latest))
			latest = found;
	}
	return latest;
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
