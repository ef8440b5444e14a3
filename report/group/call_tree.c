#include "report/group/call_tree.h"

#include "base/text.h"

/* The stacks from @first up to @end share their frames down to the node's depth. */
struct branch {
	struct call_node node;
	const struct stack_sum *first, *end;
};

struct builder {
	bool top_down;
	enum measure by;
	double least;
	ARRAY(struct branch)
	pending; /* the next to visit is last; recursion could not take any depth */
};

void stack_fold_name(struct buffer *out, const char *name)
{
	char *safe = text_escape(name && *name ? name : "[unknown]");

	for (char *at = safe; (at = strchr(at, ';'));)
		*at = ':';
	buffer_append(out, safe, strlen(safe));
	free(safe);
}

void stack_abridge(struct buffer *out, const char *const *names)
{
	const size_t shown = 8;

	for (size_t i = 0; names[i] && i <= shown; i++)
		buffer_printf(out, "%s%s", i ? " < " : "", i < shown ? names[i] : "...");
}

void stack_fold(struct buffer *out, const struct stack_sum *s, bool top_down)
{
	for (size_t level = 0; level < s->depth; level++) {
		buffer_append(out, ";", level > 0);
		stack_fold_name(out, stack_frame(s, level, top_down));
	}
}

static void add_sums(uint64_t *to, const uint64_t *more)
{
	for (int i = 0; i < MEASURES; i++)
		to[i] += more[i];
}

/* A stack comes after the longer ones that begin like it. */
static int compare_frames(const void *left, const void *right, void *top_down)
{
	const struct stack_sum *a = left, *b = right;

	for (size_t level = 0; level < MIN(a->depth, b->depth); level++) {
		const char *ours = stack_frame(a, level, *(bool *)top_down);
		const char *theirs = stack_frame(b, level, *(bool *)top_down);

		if (ours != theirs)
			return strcmp(ours, theirs);
	}
	return COMPARE(b->depth, a->depth);
}

static int compare_stacks(const void *left, const void *right, void *measure)
{
	const struct stack_sum *a = left, *b = right;
	enum measure by = *(enum measure *)measure;

	return a->sums[by] != b->sums[by] ? COMPARE(b->sums[by], a->sums[by])
					  : compare_frames(a, b, &(bool){ false });
}

void stack_list_rank(struct stack_list *list, enum measure by)
{
	bool top_down = false;
	size_t last = 0;

	if (!list->len)
		return;
	qsort_r(list->items, list->len, sizeof(*list->items), compare_frames, &top_down);
	for (size_t i = 1; i < list->len; i++) {
		if (compare_frames(&list->items[last], &list->items[i], &top_down))
			list->items[++last] = list->items[i];
		else
			add_sums(list->items[last].sums, list->items[i].sums);
	}
	list->len = last + 1;
	qsort_r(list->items, list->len, sizeof(*list->items), compare_stacks, &by);
}

static int compare_branches(const void *left, const void *right, void *measure)
{
	const struct call_node *a = &((const struct branch *)left)->node,
			       *b = &((const struct branch *)right)->node;
	enum measure by = *(enum measure *)measure;

	if (!a->name || !b->name)
		return COMPARE(a->name != NULL, b->name != NULL);
	return a->sums[by] != b->sums[by] ? COMPARE(a->sums[by], b->sums[by])
					  : strcmp(b->name, a->name);
}

/* Queues a branch for each name that the stacks from @at up to @end have at @depth. */
static void split(struct builder *b, const struct stack_sum *at, const struct stack_sum *end,
		  size_t depth, size_t parent)
{
	struct call_node rest = { .depth = depth, .parent = parent };
	size_t before = b->pending.len;

	while (at < end && at->depth > depth) {
		struct branch next = { { stack_frame(at, depth, b->top_down), depth, 0, parent },
				       at };

		for (; at < end && at->depth > depth &&
		       stack_frame(at, depth, b->top_down) == next.node.name;
		     at++) {
			add_sums(next.node.sums, at->sums);
			if (at->depth == depth + 1)
				add_sums(next.node.own, at->sums);
		}
		next.end = at;
		if ((double)next.node.sums[b->by] >= b->least) {
			*array_push(&b->pending) = next;
		} else {
			add_sums(rest.sums, next.node.sums);
			rest.hidden++;
		}
	}
	if (rest.hidden)
		array_push(&b->pending)->node = rest;
	if (b->pending.len > before)
		qsort_r(b->pending.items + before, b->pending.len - before, sizeof(struct branch),
			compare_branches, &b->by);
}

struct call_tree call_tree_make(struct stack_list *list, bool top_down, enum measure by,
				double least)
{
	struct builder b = { top_down, by, least };
	struct call_tree tree = { 0 };

	if (!list->len)
		return tree;
	qsort_r(list->items, list->len, sizeof(*list->items), compare_frames, &top_down);
	split(&b, list->items, list->items + list->len, 0, 0);
	while (b.pending.len) {
		struct branch next = b.pending.items[--b.pending.len];

		*array_push(&tree) = next.node;
		if (next.node.name)
			split(&b, next.first, next.end, next.node.depth + 1, tree.len - 1);
	}
	array_free(&b.pending);
	return tree;
}
