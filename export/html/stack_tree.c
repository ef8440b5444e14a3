#include "export/html/stack_tree.h"

#define MAX_KNOWN_STACKS 250000

/* The room for functions that are in no node, and so serve only the search. */
#define HIDDEN_NAME_BYTES 300000

/* page/stacks.js has the same numbers. */
enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_INLINED,
	FRAME_THREAD,
	FRAME_ROOT,
};

/* Each event has functions of its own. */
struct routine {
	const char *name, *dso; /* interned, or NULL */
	enum frame_kind kind;
	uint32_t event;
	struct stack_weight total; /* of the stacks that have it, as of the last cut */
	uint32_t number, callees;  /* these two serve the packing; the first counts from 1 */
};

/* A parent comes before its children. A root is its own parent. */
struct node {
	uint32_t parent, function;
	struct stack_weight own;   /* with the branches that were cut from it */
	struct stack_weight fresh; /* of that, what is not yet in the functions' totals */
};

struct stack_tree {
	ARRAY(struct node) nodes;
	ARRAY(struct routine) functions;
	uint32_t *roots; /* by event */
	struct map function_index;
	struct map children; /* by parent and function */
	struct map stacks;   /* by a hash of the code addresses, to the leaf */
};

static uint32_t function_of(struct stack_tree *t, const struct routine *f)
{
	uint64_t key = page_mix(page_mix(page_mix(1, f->event << 8 | f->kind), (uintptr_t)f->name),
				(uintptr_t)f->dso);

	if (!map_get(&t->function_index, key)) {
		*array_push(&t->functions) = *f;
		map_put(&t->function_index, key, t->functions.len);
	}
	return map_get(&t->function_index, key) - 1;
}

struct stack_tree *stack_tree_new(size_t events)
{
	struct stack_tree *t = xcalloc(1, sizeof(*t));

	t->roots = xcalloc(events + 1, sizeof(*t->roots));
	for (uint32_t i = 0; i < events; i++) {
		t->roots[i] = i;
		*array_push(&t->nodes) = (struct node){
			i, function_of(t, &(struct routine){ .kind = FRAME_ROOT, .event = i })
		};
	}
	return t;
}

void stack_tree_free(struct stack_tree *t)
{
	array_free(&t->nodes);
	array_free(&t->functions);
	map_free(&t->function_index);
	map_free(&t->children);
	map_free(&t->stacks);
	free(t->roots);
	free(t);
}

size_t stack_tree_nodes(const struct stack_tree *t)
{
	return t->nodes.len;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
	return page_mix(1, (uint64_t)high << 32 | low);
}

static uint32_t child_of(struct stack_tree *t, uint32_t parent, struct routine f)
{
	uint32_t function = function_of(t, &f),
		 known = map_get(&t->children, pair(parent, function));

	if (known)
		return known;
	map_put(&t->children, pair(parent, function), t->nodes.len);
	*array_push(&t->nodes) = (struct node){ parent, function };
	return t->nodes.len - 1;
}

/* As in `report --children`, a stack that lacks the sample's own function gets it. */
static uint32_t add_stack(struct stack_tree *t, struct resolver *r, uint32_t event,
			  const struct function_key *own, bool in_kernel)
{
	struct routine last = { r->who.comm, NULL, FRAME_THREAD, event };
	uint32_t at = child_of(t, t->roots[event], last);

	for (size_t i = r->stack.len; i--;) {
		const struct location *l = &r->stack.items[i];
		const struct place *place = resolver_place(r, l, DETAIL_SOURCE);

		last = (struct routine){ place_function(place), l->dso,
					 l->kernel ? FRAME_KERNEL : FRAME_USER, event };
		at = child_of(t, at, last);
		for (size_t depth = place->depth - 1; depth--;)
			at = child_of(t, at,
				      (struct routine){ place->frames[depth].function, l->dso,
							FRAME_INLINED, event });
	}
	if (last.name == own->function && last.dso == own->dso)
		return at;
	return child_of(t, at,
			(struct routine){ own->function, own->dso,
					  in_kernel ? FRAME_KERNEL : FRAME_USER, event });
}

static void add_weight(struct stack_weight *to, struct stack_weight more)
{
	to->count += more.count;
	to->cost += more.cost;
}

uint32_t stack_tree_add(struct stack_tree *t, struct key_reader *keys, unsigned int event,
			const struct item *sample, struct stack_weight weight)
{
	struct resolver *r = &keys->resolver;
	uint64_t own = key_value(keys, KEY_SYM, sample), leaf;
	uint64_t id = page_mix(page_mix(event, own), (uintptr_t)r->who.comm);

	resolver_unwind(r, sample);
	array_for_each (l, &r->stack)
		id = page_mix(id + (uintptr_t)l->code + l->mark, l->offset);
	leaf = map_get(&t->stacks, id);
	if (!leaf) {
		if (t->stacks.len >= MAX_KNOWN_STACKS)
			map_free(&t->stacks);
		leaf = add_stack(t, r, event, (const struct function_key *)own,
				 resolver_locate_sample(r, sample).kernel);
		map_put(&t->stacks, id, leaf);
	}
	add_weight(&t->nodes.items[leaf].own, weight);
	add_weight(&t->nodes.items[leaf].fresh, weight);
	return 2 * leaf;
}

static bool is_root(const struct stack_tree *t, size_t node)
{
	return t->nodes.items[node].parent == node;
}

/* Returns the weight of each node's whole branch. The caller frees the array. */
static struct stack_weight *weigh(const struct stack_tree *t, bool only_fresh)
{
	struct stack_weight *totals = xcalloc(t->nodes.len + 1, sizeof(*totals));

	for (size_t i = t->nodes.len; i--;) {
		const struct node *n = &t->nodes.items[i];

		add_weight(&totals[i], only_fresh ? n->fresh : n->own);
		if (!is_root(t, i))
			add_weight(&totals[n->parent], totals[i]);
	}
	return totals;
}

/*
 * A branch is judged by the geometric mean of its shares of the event and of its thread's name. A
 * small program beside a large one then keeps some of its stacks. The square saves the root.
 */
static double squared_share(uint64_t branch, uint64_t thread, uint64_t event)
{
	return page_share(branch, thread) * page_share(branch, event);
}

uint32_t *stack_tree_plan_cut(const struct stack_tree *t, double least)
{
	struct stack_weight *totals = weigh(t, false);
	uint32_t *stacks = xcalloc(t->nodes.len + 1, sizeof(*stacks));
	uint32_t *threads = xcalloc(t->nodes.len + 1, sizeof(*threads));

	for (uint32_t i = 0; i < t->nodes.len; i++) {
		uint32_t parent = t->nodes.items[i].parent;
		struct stack_weight thread, all;
		double share;

		threads[i] = is_root(t, parent) ? i : threads[parent];
		thread = totals[threads[i]];
		all = totals[t->nodes.items[threads[i]].parent];
		share = MAX(squared_share(totals[i].count, thread.count, all.count),
			    squared_share(totals[i].cost, thread.cost, all.cost));
		stacks[i] = is_root(t, i) || (!(stacks[parent] & 1) && share >= least * least)
				    ? 2 * i
				    : stacks[parent] | 1;
	}
	free(threads);
	free(totals);
	return stacks;
}

/* Returns the number of nodes in each node's branch. The caller frees the array. */
static uint32_t *branch_sizes(const struct stack_tree *t)
{
	uint32_t *sizes = xcalloc(t->nodes.len + 1, sizeof(*sizes));

	for (size_t i = t->nodes.len; i--;) {
		sizes[i]++;
		if (!is_root(t, i))
			sizes[t->nodes.items[i].parent] += sizes[i];
	}
	return sizes;
}

/* Lists the nodes in preorder. The caller frees the array. */
static uint32_t *preorder(const struct stack_tree *t, const uint32_t *sizes)
{
	uint32_t *order = xcalloc(t->nodes.len + 1, sizeof(*order));
	uint32_t *next = xcalloc(t->nodes.len + 1, sizeof(*next)), next_root = 0;

	for (size_t i = 0; i < t->nodes.len; i++) {
		uint32_t *at = is_root(t, i) ? &next_root : &next[t->nodes.items[i].parent];

		order[*at] = i;
		next[i] = *at + 1;
		*at += sizes[i];
	}
	free(next);
	return order;
}

/* Of a recursion's frames, only the outermost counts. */
static void update_totals(struct stack_tree *t, const uint32_t *order, const uint32_t *sizes)
{
	uint32_t *counted_until = xcalloc(t->functions.len + 1, sizeof(*counted_until));
	struct stack_weight *fresh = weigh(t, true);

	for (size_t at = 0; at < t->nodes.len; at++) {
		uint32_t function = t->nodes.items[order[at]].function;

		if (at < counted_until[function])
			continue;
		counted_until[function] = at + sizes[order[at]];
		add_weight(&t->functions.items[function].total, fresh[order[at]]);
	}
	free(fresh);
	free(counted_until);
}

uint32_t *stack_tree_cut(struct stack_tree *t, double least)
{
	uint32_t *stacks = stack_tree_plan_cut(t, least), *sizes = branch_sizes(t);
	uint32_t *order = preorder(t, sizes);
	__typeof__(t->nodes) kept = { xcalloc(t->nodes.len + 1, sizeof(*kept.items)), 0,
				      t->nodes.len + 1 };

	update_totals(t, order, sizes);
	map_free(&t->children);
	map_free(&t->stacks);
	for (size_t at = 0; at < t->nodes.len; at++) {
		const struct node *old = &t->nodes.items[order[at]];
		uint32_t *stack = &stacks[order[at]];

		if (*stack & 1) {
			*stack = stacks[old->parent] | 1;
		} else {
			*stack = 2 * kept.len;
			if (is_root(t, order[at]))
				t->roots[t->functions.items[old->function].event] = kept.len;
			else
				map_put(&t->children, pair(stacks[old->parent] / 2, old->function),
					kept.len);
			*array_push(&kept) =
				(struct node){ stacks[old->parent] / 2, old->function };
		}
		add_weight(&kept.items[*stack / 2].own, old->own);
	}
	array_free(&t->nodes);
	t->nodes = kept;
	free(order);
	free(sizes);
	return stacks;
}

static int compare_functions(const void *left, const void *right)
{
	const struct routine *a = *(struct routine *const *)left,
			     *b = *(struct routine *const *)right;

	if (a->number != b->number)
		return COMPARE(b->number, a->number);
	return a->total.count != b->total.count ? COMPARE(b->total.count, a->total.count)
						: COMPARE(a, b);
}

/* Numbers and appends the functions of the nodes, and then the largest of the others that fit. */
static void pack_functions(struct stack_tree *t, struct page_draft *out)
{
	ARRAY(struct routine *) ranked = { 0 };
	size_t listed = 0, limit = 0;

	array_for_each (f, &t->functions) {
		f->number = f->callees = 0;
		*array_push(&ranked) = f;
	}
	array_for_each (n, &t->nodes)
		t->functions.items[n->function].number = 1;
	array_sort(&ranked, compare_functions);
	array_for_each (each, &ranked) {
		struct routine *f = *each;

		if (!f->number && page_draft_size(out) > limit)
			break;
		page_pack(&out->bytes, 1 + (f->event << 3 | f->kind));
		page_draft_name(out, f->name);
		page_draft_name(out, f->dso);
		page_pack(&out->bytes, f->total.count);
		page_pack(&out->bytes, f->total.cost);
		limit = f->number ? page_draft_size(out) + HIDDEN_NAME_BYTES : limit;
		f->number = ++listed;
	}
	page_pack(&out->bytes, 0);
	page_pack(&out->bytes, ranked.len - listed);
	array_free(&ranked);
}

/*
 * A function calls few others, so a node nearly always fits in a byte: its rank among the callees
 * of its parent's function, whether it has children, and whether it is the last of its siblings.
 */
void stack_tree_pack(struct stack_tree *t, struct page_draft *out)
{
	uint32_t *sizes = branch_sizes(t);
	struct map ranks = { 0 };

	pack_functions(t, out);
	page_pack(&out->bytes, t->nodes.len);
	for (size_t i = 0; i < t->nodes.len; i++) {
		const struct node *n = &t->nodes.items[i];
		uint32_t caller = t->nodes.items[n->parent].function;
		uint64_t rank = map_get(&ranks, pair(caller, n->function));
		bool is_last = i + sizes[i] == n->parent + sizes[n->parent];

		page_pack(&out->bytes, rank << 2 | (sizes[i] > 1) << 1 | is_last);
		if (!rank)
			page_pack(&out->bytes, t->functions.items[n->function].number - 1);
		if (!rank && !is_root(t, i))
			map_put(&ranks, pair(caller, n->function),
				++t->functions.items[caller].callees);
	}
	map_free(&ranks);
	free(sizes);
}
