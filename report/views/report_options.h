/* What `umrec report` shows of its answer. All zeros shows every row, as plain -g would. */
#pragma once

#include "report/query.h"

/* How the stacks beneath a row are shown. The names are those of perf's -g. */
enum stack_style {
	STACKS_COMMONEST,
	STACKS_GRAPH,	/* a tree, with shares of the event */
	STACKS_FRACTAL, /* a tree, with shares of each node's parent */
	STACKS_FLAT,	/* each stack with a line for each frame */
	STACKS_FOLDED,	/* each stack on one line */
};

enum stack_figure {
	FIGURE_PERCENT,
	FIGURE_PERIOD,
	FIGURE_COUNT,
};

struct report_options {
	size_t top; /* rows in each table; 0 is no limit, or in the overview a screenful */
	double percent_limit; /* rows with a smaller share of their event are left out */
	enum stack_style style;
	enum stack_figure figure; /* what precedes a flat or folded stack */
	double stack_limit;	  /* the same as percent_limit, for stacks and for nodes of trees */
	size_t max_stacks;	  /* for each row, in the flat and folded styles; 0 is no limit */
};

/* Returns whether the limits leave a row of @table in, when @shown rows came before it. */
static inline bool report_shows_row(const struct query *q, const struct report_options *o,
				    const struct grouping *table, const struct group *row,
				    size_t shown)
{
	if ((o->top && shown >= o->top) || !query_takes_row(q, table, row))
		return false;
	return o->percent_limit <= 0 ||
	       percent(query_inclusive(q, table, row)->sums[q->measure],
		       query_total(q, table, row)->sums[q->measure]) >= o->percent_limit;
}
