/*
 * perf has no rule for entries that overlap: it takes the first that a search of its red-black tree
 * meets. The same tree, grown in the same order, makes the two tools agree on one recording.
 */
#include "symbols/jit_map.h"

/* A red-black tree of 2^32 nodes is no higher than this. */
#define MAX_HEIGHT 66

struct jit_node {
	uint64_t start, end;
	uint64_t reach; /* the highest end in this node's subtree */
	const char *name;
	uint32_t child[2];
	bool is_red;
};

static void update_reach(struct jit_node *nodes, struct jit_node *n)
{
	n->reach = MAX(n->end, MAX(nodes[n->child[0]].reach, nodes[n->child[1]].reach));
}

/* Lifts the child on @side into the place of the node that @link points to. */
static void rotate(struct jit_node *nodes, uint32_t *link, bool side)
{
	uint32_t sunk = *link, lifted = nodes[sunk].child[side];

	nodes[sunk].child[side] = nodes[lifted].child[!side];
	nodes[lifted].child[!side] = sunk;
	*link = lifted;
	update_reach(nodes, &nodes[sunk]);
	update_reach(nodes, &nodes[lifted]);
}

/* @path has the links from the root to a new red node, which is at @depth. */
static void rebalance(struct jit_node *nodes, uint32_t **path, size_t depth)
{
	for (; depth >= 2 && nodes[*path[depth - 1]].is_red; depth -= 2) {
		struct jit_node *grandparent = &nodes[*path[depth - 2]];
		bool side = path[depth - 1] == &grandparent->child[1];
		struct jit_node *uncle = &nodes[grandparent->child[!side]];

		grandparent->is_red = true;
		if (uncle->is_red) {
			uncle->is_red = nodes[*path[depth - 1]].is_red = false;
			continue;
		}
		if (path[depth] == &nodes[*path[depth - 1]].child[!side])
			rotate(nodes, path[depth - 1], !side);
		rotate(nodes, path[depth - 2], side);
		nodes[*path[depth - 2]].is_red = false;
		break;
	}
	nodes[*path[0]].is_red = false;
}

void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, const char *name)
{
	uint32_t *path[MAX_HEIGHT] = { &map->root };
	size_t depth = 0;

	if (!map->nodes.len)
		array_push(&map->nodes);
	*array_push(&map->nodes) =
		(struct jit_node){ start, start + size, start + size, name, .is_red = true };
	for (; *path[depth]; depth++) {
		struct jit_node *n = &map->nodes.items[*path[depth]];

		n->reach = MAX(n->reach, start + size);
		path[depth + 1] = &n->child[start >= n->start];
	}
	*path[depth] = map->nodes.len - 1;
	rebalance(map->nodes.items, path, depth);
}

/* The search follows perf's path first, and then the subtrees that perf would pass by. */
const char *jit_map_find(const struct jit_map *map, uint64_t address, bool *is_uncertain)
{
	uint32_t pending[MAX_HEIGHT + 1] = { map->root };
	const char *name = NULL;

	*is_uncertain = false;
	for (size_t count = 1; count && !*is_uncertain;) {
		uint32_t index = pending[--count];
		const struct jit_node *n = index ? &map->nodes.items[index] : NULL;

		if (!n || address >= n->reach)
			continue;
		pending[count++] = n->child[0];
		if (address < n->start)
			continue;
		pending[count++] = n->child[1];
		if (address < n->end) {
			name = name ? name : n->name;
			*is_uncertain = name != n->name;
		}
	}
	return name;
}

void jit_map_free(struct jit_map *map)
{
	array_free(&map->nodes);
	map->root = 0;
}
