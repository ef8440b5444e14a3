/* Joins the rows of a table to the stacks behind them, and sums inclusive costs from those. */
#pragma once

#include "report/group/call_tree.h"

struct row_stack {
	const struct group *row, *stack;
	const char *const *names;
	size_t depth;
};

/* Set the first two members and zero the rest. Free it with array_free(&index.entries). */
struct row_stacks {
	size_t max_depth; /* frames further than this from the leaf are ignored; 0 is no limit */
	bool top_down;	  /* an inclusive row gets the frames that it called, and not its callers */
	ARRAY(struct row_stack) entries;
};

/* Indexes @stacks, whose keys are those of @rows and then KEY_STACK. */
void row_stacks_index(struct row_stacks *index, const struct grouping *rows,
		      const struct grouping *stacks);

/* Returns the keys that samples must be grouped by to give inclusive rows with @keys. */
struct key_list row_stacks_frame_keys(const struct key_list *keys);

/*
 * Adds each group of @frames to every row of @inclusive that one of its frames belongs to. It adds
 * to a row only once, however often a recursion passes through it. With @keeps_stacks, the stacks
 * are indexed under those rows.
 */
void row_stacks_include(struct row_stacks *index, struct grouping *inclusive,
			const struct grouping *frames, bool keeps_stacks);

/* Replaces the contents of @list by the stacks of @row. */
void row_stacks_list(const struct row_stacks *index, const struct group *row,
		     struct stack_list *list);
