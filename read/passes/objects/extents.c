/* A treap whose nodes are counted, and copied before a change if they are shared. */
#include "read/passes/objects/extents.h"

#include <sys/auxv.h>

struct extents {
	struct extents *child[2];
	uint32_t priority, references;
	struct extent extent;
};

struct extents *extents_share(struct extents *set)
{
	if (set)
		set->references++;
	return set;
}

void extents_release(struct extents *set)
{
	if (!set || --set->references)
		return;
	extents_release(set->child[0]);
	extents_release(set->child[1]);
	free(set);
}

static struct extents *own(struct extents **link)
{
	struct extents *node = *link;

	if (node->references == 1)
		return node;
	node->references--;
	node = *link = xmemdup(node, sizeof(*node));
	node->references = 1;
	extents_share(node->child[0]);
	extents_share(node->child[1]);
	return node;
}

static const struct extent *find_overlap(const struct extents *set, uint64_t first, uint64_t last)
{
	while (set && (last < set->extent.start || first >= set->extent.end))
		set = set->child[first >= set->extent.end];
	return set ? &set->extent : NULL;
}

const struct extent *extents_find(const struct extents *set, uint64_t address)
{
	return find_overlap(set, address, address);
}

const struct extent *extents_next(const struct extents *set, uint64_t address)
{
	const struct extent *found = NULL;

	for (; set; set = set->child[set->extent.start < address])
		found = set->extent.start >= address ? &set->extent : found;
	return found;
}

/* Seeded for each run, so that no recording can make the tree deep. */
static uint32_t priority_of(uint64_t start)
{
	static _Thread_local uint64_t seed;

	if (!seed)
		memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof(seed));
	start = (start ^ seed) * 0x9e3779b97f4a7c15ULL;
	return (start ^ start >> 32) * 0xd6e8feb86659fd93ULL >> 32;
}

static void insert(struct extents **link, const struct extent *extent)
{
	struct extents *node = xrealloc(NULL, 1, sizeof(*node)), *rest;
	struct extents **sides[2] = { &node->child[0], &node->child[1] };

	*node = (struct extents){ { NULL, NULL }, priority_of(extent->start), 1, *extent };
	while (*link && (*link)->priority >= node->priority) {
		struct extents *above = own(link);

		link = &above->child[extent->start > above->extent.start];
	}
	for (rest = *link, *link = node; rest;) {
		int side = own(&rest)->extent.start > extent->start;

		*sides[side] = rest;
		sides[side] = &rest->child[!side];
		rest = rest->child[!side];
	}
	*sides[0] = *sides[1] = NULL;
}

static void erase(struct extents **link, uint64_t start)
{
	struct extents *node, *halves[2];

	while (*link && own(link)->extent.start != start)
		link = &(*link)->child[start > (*link)->extent.start];
	node = *link;
	if (!node)
		return;
	memcpy(halves, node->child, sizeof(halves));
	free(node);
	while (halves[0] && halves[1]) {
		int side = halves[1]->priority > halves[0]->priority;

		node = *link = own(&halves[side]);
		link = &node->child[!side];
		halves[side] = *link;
	}
	*link = halves[0] ? halves[0] : halves[1];
}

void extents_clear(struct extents **set, uint64_t start, uint64_t end, bool trim)
{
	for (const struct extent *found;
	     start < end && (found = find_overlap(*set, start, end - 1));) {
		struct extent old = *found;

		erase(set, old.start);
		if (trim && old.start < start)
			insert(set, &(struct extent){ old.start, start, old.object });
		if (trim && old.end > end)
			insert(set, &(struct extent){ end, old.end, old.object });
	}
}

void extents_put(struct extents **set, const struct extent *extent, bool trim)
{
	extents_clear(set, extent->start, extent->end, trim);
	if (extent->start < extent->end)
		insert(set, extent);
}
