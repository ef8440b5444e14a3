#include "report/views/report_stacks.h"

#include <inttypes.h>

#include "symbols/demangle.h"

#define COMMONEST_IN_TEXT 3
#define COMMONEST_IN_JSON 16
#define COMMONEST_FRAMES 8

/* Deeper nodes of a tree give their depth as a number, so that their names stay on the screen. */
#define MAX_INDENTS 40

struct row_view {
	const struct query *q;
	const struct report_options *o;
	const struct group *row, *total; /* the row is the inclusive one, if there is one */
	struct stack_list stacks;
	double least;
};

static struct row_view view_of(const struct query *q, const struct report_options *o,
			       const struct grouping *table, const struct group *row)
{
	struct row_view v = { q, o, query_inclusive(q, table, row), query_total(q, table, row) };

	row_stacks_list(&q->stacks, v.row, &v.stacks);
	v.least = (double)v.total->sums[q->measure] * o->stack_limit / 100;
	return v;
}

static bool is_tree(const struct report_options *o)
{
	return o->style == STACKS_GRAPH || o->style == STACKS_FRACTAL;
}

/* Ranks the stacks, and returns how many of them are shown. */
static size_t rank_stacks(struct row_view *v, size_t commonest)
{
	size_t most = v->o->style == STACKS_COMMONEST ? commonest : v->o->max_stacks, shown = 0;

	stack_list_rank(&v->stacks, v->q->measure);
	while (shown < v->stacks.len && (!most || shown < most) &&
	       (double)v->stacks.items[shown].sums[v->q->measure] >= v->least)
		shown++;
	return shown;
}

static void add_commonest(struct table *t, const struct row_view *v, const struct stack_sum *stack)
{
	size_t shown = v->q->stacks.max_depth ? stack->depth : MIN(stack->depth, COMMONEST_FRAMES);
	struct buffer line = { 0 };

	for (size_t i = 0; i < shown; i++) {
		const char *name = stack->names[i];

		buffer_printf(&line, "%s%.*s", i ? " < " : "", (int)function_name_len(name), name);
	}
	table_line(t, "%17s  %s%s",
		   format_percent(stack->sums[v->q->measure], v->row->sums[v->q->measure]).text,
		   buffer_string(&line), shown < stack->depth ? " < ..." : "");
	buffer_free(&line);
}

/* Scripts read these two styles, so a figure starts its line and has no separators, as in perf. */
static void add_whole(struct table *t, const struct row_view *v, const struct stack_sum *stack)
{
	struct buffer line = { 0 };

	if (v->o->figure == FIGURE_PERCENT)
		buffer_printf(&line, "%.2f%%",
			      percent(stack->sums[v->q->measure], v->total->sums[v->q->measure]));
	else
		buffer_printf(&line, "%" PRIu64,
			      stack->sums[v->o->figure == FIGURE_COUNT ? SUM_SAMPLES : SUM_PERIOD]);
	if (v->o->style == STACKS_FOLDED) {
		buffer_printf(&line, " ");
		stack_fold(&line, stack, v->q->stacks.top_down);
	}
	table_line(t, "%s", buffer_string(&line));
	for (size_t level = 0; v->o->style == STACKS_FLAT && level < stack->depth; level++)
		table_line(t, "    %s", stack_frame(stack, level, v->q->stacks.top_down));
	buffer_free(&line);
}

static void add_tree(struct table *t, struct row_view *v)
{
	enum measure by = v->q->measure;
	struct call_tree tree = call_tree_make(&v->stacks, v->q->stacks.top_down, by, v->least);
	figure_fn *format = query_format(v->q, v->total, by);
	struct buffer line = { 0 };
	size_t left_out = 0;

	array_for_each (n, &tree) {
		uint64_t above = n->depth ? tree.items[n->parent].sums[by] : v->row->sums[by];
		uint64_t whole = v->o->style == STACKS_FRACTAL ? above : v->total->sums[by];

		/* Siblings that are too small even together share one line at the end. */
		if (!n->name && (double)n->sums[by] < v->least && n->depth) {
			left_out += n->hidden;
			continue;
		}
		line.len = 0;
		buffer_printf(&line, "%*s", 2 * (int)MIN(n->depth, MAX_INDENTS), "");
		if (n->depth > MAX_INDENTS)
			buffer_printf(&line, "%zu: ", n->depth);
		if (n->name)
			buffer_printf(&line, "%s", n->name);
		else
			buffer_printf(&line, "%zu more, %sbelow %g%%", n->hidden,
				      n->hidden > 1 ? "each " : "", v->o->stack_limit);
		if (v->q->stacks.top_down && n->own[by] && n->own[by] < n->sums[by])
			buffer_printf(&line, "  (%s in itself)",
				      format_percent(n->own[by], whole).text);
		table_line(t, "%8s %*s  %s", format_percent(n->sums[by], whole).text,
			   (int)strlen(format(v->total->sums[by]).text) + 2,
			   format(n->sums[by]).text, buffer_string(&line));
	}
	if (left_out)
		table_line(t, "# %s more call%s below %g%%", format_count(left_out).text,
			   plural(left_out), v->o->stack_limit);
	buffer_free(&line);
	array_free(&tree);
}

void report_add_stacks(struct table *t, const struct query *q, const struct report_options *o,
		       const struct grouping *table, const struct group *row)
{
	struct row_view v = view_of(q, o, table, row);

	if (is_tree(o)) {
		add_tree(t, &v);
	} else if (q->has_stacks) {
		size_t shown = rank_stacks(&v, COMMONEST_IN_TEXT), left = v.stacks.len - shown;

		for (size_t i = 0; i < shown; i++)
			(o->style == STACKS_COMMONEST ? add_commonest
						      : add_whole)(t, &v, &v.stacks.items[i]);
		if (left && o->style != STACKS_COMMONEST)
			table_line(t, "# %s more stack%s", format_count(left).text, plural(left));
	}
	array_free(&v.stacks);
}

static void put_sums(struct json *j, const struct row_view *v, const uint64_t *sums)
{
	json_count(j, "samples", sums[SUM_SAMPLES]);
	json_count(j, "period", sums[SUM_PERIOD]);
	if (v->q->measure == SUM_COST)
		json_count(j, v->total->in_cycles ? "weight" : "latency_ns", sums[SUM_COST]);
	if (v->q->measure == SUM_POPULATED)
		json_count(j, "populated_bytes", sums[SUM_POPULATED]);
}

/* The tree is a flat list, because parsers of JSON limit how deep values may nest. */
static void put_tree(struct json *j, struct row_view *v)
{
	struct call_tree tree =
		call_tree_make(&v->stacks, v->q->stacks.top_down, v->q->measure, v->least);

	json_begin_array(j, "tree");
	array_for_each (n, &tree) {
		json_begin_object(j, NULL);
		json_count(j, "depth", n->depth);
		json_string(j, "sym", n->name);
		put_sums(j, v, n->sums);
		if (n->hidden)
			json_count(j, "hidden", n->hidden);
		else if (v->q->stacks.top_down)
			json_count(j, "self", n->own[SUM_SAMPLES]);
		json_end_object(j);
	}
	json_end_array(j);
	array_free(&tree);
}

static void put_callers(struct json *j, struct row_view *v)
{
	json_begin_array(j, "callers");
	for (size_t i = 0, shown = rank_stacks(v, COMMONEST_IN_JSON); i < shown; i++) {
		const struct stack_sum *stack = &v->stacks.items[i];

		json_begin_object(j, NULL);
		put_sums(j, v, stack->sums);
		json_begin_array(j, "stack");
		for (size_t at = 0; at < stack->depth; at++)
			json_string(j, NULL, stack->names[at]);
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

void report_put_stacks(struct json *j, const struct query *q, const struct report_options *o,
		       const struct grouping *table, const struct group *row)
{
	struct row_view v = view_of(q, o, table, row);

	if (v.stacks.len)
		(is_tree(o) ? put_tree : put_callers)(j, &v);
	array_free(&v.stacks);
}
