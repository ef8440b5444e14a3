/* Stacks with their sums: as a ranked list, or merged into a tree of calls. */
#pragma once

#include "report/group/groups.h"

/* A stack, or a run of frames from one. It borrows its names, which are interned and leaf first. */
struct stack_sum {
	const char *const *names;
	size_t depth;
	uint64_t sums[MEASURES];
};

struct stack_list {
	struct stack_sum *items;
	size_t len, cap;
};

/* Returns the name of the frame at @level, counted from the root if @top_down and else from the
 * leaf. */
static inline const char *stack_frame(const struct stack_sum *s, size_t level, bool top_down)
{
	return s->names[top_down ? s->depth - 1 - level : level];
}

/* Appends @name, escaped, as one frame of a folded stack, in which semicolons part the frames. */
void stack_fold_name(struct buffer *out, const char *name);

/* Appends all the frames of @s as a folded stack. */
void stack_fold(struct buffer *out, const struct stack_sum *s, bool top_down);

/* Appends the innermost few of @names, which end with NULL, as "leaf < caller < ...". */
void stack_abridge(struct buffer *out, const char *const *names);

/* Merges equal stacks, and sorts them with the largest first. */
void stack_list_rank(struct stack_list *list, enum measure by);

struct call_node {
	const char *name; /* NULL for a node that stands for @hidden siblings that were too small */
	size_t depth, hidden;
	size_t parent;		 /* its position in the tree; meaningless at depth 0 */
	uint64_t sums[MEASURES]; /* of the stacks that pass through the node */
	uint64_t own[MEASURES];	 /* of those that end at it */
};

/* The nodes are in preorder: each is followed by its descendants, and larger siblings come first.
 */
struct call_tree {
	struct call_node *items;
	size_t len, cap;
};

/* Reorders @list. A node whose sum is below @least is hidden. Free the tree with array_free(). */
struct call_tree call_tree_make(struct stack_list *list, bool top_down, enum measure by,
				double least);
