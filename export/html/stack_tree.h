/*
 * The tree of stacks: a root for each event, then the thread's name, then the frames. Its thinnest
 * branches can be cut. The inclusive sum of each function is kept apart, and so stays exact.
 *
 * A stack is twice the number of a node, plus one if it went on below that node and was cut.
 */
#pragma once

#include "export/html/page.h"
#include "report/group/keys.h"

struct stack_weight {
	uint64_t count; /* samples, or the sum of their periods if those vary */
	uint64_t cost;
};

struct stack_tree;

struct stack_tree *stack_tree_new(size_t events);
void stack_tree_free(struct stack_tree *t);
size_t stack_tree_nodes(const struct stack_tree *t);

/* Adds a sample that has been entered in @keys under the root of @event. Returns its stack. */
uint32_t stack_tree_add(struct stack_tree *t, struct key_reader *keys, unsigned int event,
			const struct item *sample, struct stack_weight weight);

/*
 * Returns, for each node, the stack that it would be if the branches with a share below @least were
 * cut. The caller frees the array.
 */
uint32_t *stack_tree_plan_cut(const struct stack_tree *t, double least);

/* Makes that cut, and numbers the nodes anew, in preorder. Returns each old node's new stack. */
uint32_t *stack_tree_cut(struct stack_tree *t, double least);

/* Appends the functions and the nodes. Nothing may have been added since the last cut. */
void stack_tree_pack(struct stack_tree *t, struct page_draft *out);
