#include <strings.h>

#include "base/text.h"
#include "cli/call_graph_form.h"
#include "cli/commands.h"
#include "cli/personality.h"
#include "cli/query_flags.h"
#include "report/heap/collect.h"
#include "report/views/gpu/print.h"
#include "report/views/heap_print.h"
#include "report/views/off_cpu.h"
#include "report/views/report.h"
#include "report/views/um/print.h"

/* In text, trees and lists of stacks leave out what is below this percentage, as perf's do. */
#define DEFAULT_STACK_LIMIT 0.5

enum {
	CHILDREN = FLAG_LONG_ONLY,
	NO_CHILDREN,
	TREE,
	PERCENT_LIMIT,
	MAX_STACK,
	FAULTS,
	OFF_CPU,
	HEADER,
	HEADER_ONLY,
	UM,
	GPU,
	HEAP,
	IGNORED,
};

static const struct flag flags[] = {
	{ 'g', "call-graph", NULL,
	  "show each row's commonest callers; or, as in perf, -g folded, flat, graph or fractal" },
	{ CHILDREN, "children", NULL, "rank by the cost of a function with all that it calls" },
	{ TREE, "tree", "ORDER", "show the calls as a tree: top-down or bottom-up" },
	{ PERCENT_LIMIT, "percent-limit", "P", "leave out rows and calls below P percent" },
	{ MAX_STACK, "max-stack", "N", "use the N innermost frames of each stack" },
	{ FAULTS, "faults", NULL,
	  "the overview from every fault, with a histogram and the slowest" },
	{ OFF_CPU, "off-cpu", NULL, "each thread's time: running, in faults, waiting or blocked" },
	{ HEADER, "header", NULL, "first say where and how the recording was made" },
	{ HEAP, "heap", NULL,
	  "from --alloc: the peak and who held it, leaks, and short-lived blocks" },
	{ GPU, "gpu", NULL, "CUDA kernels, copies and calls, and why the GPU was idle" },
	{ UM, "um", NULL, "CUDA unified memory, by allocation, kernel and CPU stack" },
	/* The rest are perf's. Those that are ignored ask for what umrec does anyway. */
	{ NO_CHILDREN, "no-children", NULL, NULL },
	{ HEADER_ONLY, "header-only", NULL, NULL },
	{ 'G', "inverted", NULL, NULL },
	{ 'q', "quiet", NULL, NULL },
	{ 'n', "show-nr-samples", NULL, NULL },
	{ 'f', "force", NULL, NULL },
	{ IGNORED, "stdio", NULL, NULL },
	{ IGNORED, "show-total-period", NULL, NULL },
	{ IGNORED, "demangle", NULL, NULL },
	{ 0 },
};

struct arguments {
	struct query_flags query;
	struct call_graph_form form;
	struct report_options options;
	bool no_children, inverted, tree, has_percent_limit, header, header_only, um, gpu, heap;
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;
	struct query_request *request = &a->query.request;
	uint64_t depth;

	a->um |= id == UM;
	a->gpu |= id == GPU;
	a->heap |= id == HEAP;
	a->inverted |= id == 'G';
	a->header |= id == HEADER || id == HEADER_ONLY;
	a->header_only |= id == HEADER_ONLY;
	request->callers |= id == 'g';
	request->off_cpu |= id == OFF_CPU;
	request->all_faults |= id == FAULTS;
	switch (id) {
	case CHILDREN:
	case NO_CHILDREN:
		request->children = id == CHILDREN;
		a->no_children = id == NO_CHILDREN;
		return 0;
	case TREE:
		a->tree = true;
		request->top_down = !strcasecmp(value, "top-down");
		if (!request->top_down && strcasecmp(value, "bottom-up") != 0)
			return fail_usage(err, "bad --tree '%s'. Give top-down or bottom-up.",
					  value);
		return 0;
	case PERCENT_LIMIT:
		a->has_percent_limit = true;
		if (!parse_percentage(value, &a->options.percent_limit) ||
		    a->options.percent_limit > 100)
			return fail_usage(err,
					  "bad --percent-limit '%s'. Give a number from 0 to 100.",
					  value);
		return 0;
	case MAX_STACK:
		if (!parse_count(value, &depth) || !depth)
			return fail_usage(err, "bad --max-stack '%s'. Give a number above 0.",
					  value);
		request->max_depth = depth;
		return 0;
	case 'q':
		message_set_verbosity(VERBOSITY_QUIET);
		return 0;
	default:
		return 0;
	}
}

/* Settles what is shown of stacks, from --tree, -g and their companions in whatever order. */
static void choose_stacks(struct arguments *a)
{
	struct query_request *request = &a->query.request;
	const struct call_graph_form *form = &a->form;
	struct report_options *o = &a->options;

	if (a->tree) {
		request->callers = true;
		o->style = form->given ? form->style : STACKS_GRAPH;
	} else if (form->given || a->inverted) {
		/* perf starts from the callers unless its default, --children, is turned off. */
		request->callers = !form->none;
		request->top_down =
			form->has_order ? form->top_down : a->inverted || !a->no_children;
		o->style = form->given ? form->style : STACKS_GRAPH;
	}
	o->figure = form->figure;
	o->max_stacks = form->max_stacks;
	if (form->has_limit)
		o->stack_limit = form->limit;
	else if (o->style != STACKS_COMMONEST && a->has_percent_limit)
		o->stack_limit = o->percent_limit;
	else if (o->style != STACKS_COMMONEST && !a->query.inputs.json)
		o->stack_limit = DEFAULT_STACK_LIMIT;
	/* The overview has no room for these. A tree alone hangs beneath the row of its event. */
	if (!request->keys.len &&
	    (request->children || (request->callers && o->style != STACKS_COMMONEST)))
		key_list_add(&request->keys, a->tree && !request->children ? KEY_EVENT : KEY_SYM);
}

/* perf has no overview. Its table is what any report without tables of its own then gives. */
static void take_perfs_keys(struct arguments *a)
{
	struct query_request *request = &a->query.request;

	if (request->keys.len || request->all_faults || request->off_cpu || a->tree || a->heap ||
	    a->um || a->gpu)
		return;
	key_list_add(&request->keys, KEY_COMM);
	key_list_add(&request->keys, KEY_SYM);
}

static int print_gpu(const struct query_flags *a, struct error *err)
{
	struct gpu_query query;
	int rc = gpu_query_make(&query, &a->request, a->top, err);

	if (!rc && a->csv) {
		gpu_print_csv(stdout, &query, a->top);
		array_for_each (note, &query.notes)
			notice("%s", *note);
	} else if (!rc) {
		(a->inputs.json ? gpu_print_json : gpu_print_text)(stdout, &query, a->top);
	}
	gpu_query_free(&query);
	return rc;
}

static int print_um(const struct query_flags *a, struct error *err)
{
	struct um_usage usage;
	int rc = um_usage_make(&usage, &a->request, err);

	if (!rc && a->csv) {
		um_print_csv(stdout, &usage, a->top);
		array_for_each (note, &usage.notes)
			notice("%s", *note);
	} else if (!rc) {
		(a->inputs.json ? um_print_json : um_print_text)(stdout, &usage, a->top);
	}
	um_usage_free(&usage);
	return rc;
}

static int print_cuda(const struct arguments *a, struct error *err)
{
	const struct query_flags *q = &a->query;
	const char *flag = a->um ? "--um" : "--gpu";

	if (a->um && a->gpu)
		return fail_usage(err, "--um and --gpu are two reports. Give one of them.");
	if (a->tree || q->request.children || a->form.given || a->has_percent_limit)
		return fail_usage(err,
				  "%s has tables of its own, so it takes no --children, --tree, "
				  "--percent-limit or form of -g.",
				  flag);
	if (q->request.keys.len)
		return fail_usage(
			err,
			"%s has tables of its own, so it takes no --sort. Rank them with --by.",
			flag);
	if (q->request.filter->events.len)
		return fail_usage(
			err,
			"%s takes no --event, because CUDA's records belong to none. Leave it out.",
			flag);
	return (a->um ? print_um : print_gpu)(q, err);
}

static int print_heap(const struct arguments *a, struct error *err)
{
	const struct query_flags *q = &a->query;
	struct heap_print_options options = { q->top, q->request.callers };
	struct heap_usage usage;
	int rc;

	if (a->um || a->gpu || q->request.all_faults || q->request.off_cpu || a->tree ||
	    a->form.given || a->has_percent_limit || q->request.children || q->request.keys.len ||
	    q->request.by != BY_SAMPLES)
		return fail_usage(
			err,
			"--heap is a report with tables of its own, so it takes no --sort, --by, "
			"--children, --tree, --percent-limit, form of -g or other report.");
	if (q->filter.events.len || q->filter.syms.len || q->filter.dsos.len || q->filter.cpus ||
	    q->filter.causes)
		return fail_usage(
			err, "--heap takes no --event, --cpu, --sym, --dso or --cause, because "
			     "those choose among samples. Leave them out.");
	rc = heap_usage_make(&usage, &q->request, err);
	if (!rc)
		(q->csv		  ? heap_print_csv
		 : q->inputs.json ? heap_print_json
				  : heap_print_text)(stdout, &usage, &options);
	for (size_t i = 0; !rc && q->csv && i < usage.notes.len; i++)
		notice("%s", usage.notes.items[i]);
	heap_usage_free(&usage);
	return rc;
}

static void print_header(const struct arguments *a, const struct query *query)
{
	bool is_text = !a->query.csv && !a->query.inputs.json;

	array_for_each (line, &query->header) {
		FILE *out = is_text ? stdout : stderr;

		fputs("# ", out);
		text_print(out, *line);
		putc('\n', out);
	}
}

static int print_report(struct arguments *a, struct error *err)
{
	const struct query_flags *q = &a->query;
	struct query query;
	int rc;

	if (acts_as_perf())
		take_perfs_keys(a);
	choose_stacks(a);
	a->options.top = q->top;
	if (q->csv && q->request.callers)
		return fail_usage(err, "--csv has no room for stacks. For those, use --json or "
				       "`umrec export --format folded`.");
	if (q->request.all_faults && (q->request.keys.len || q->csv || a->um || a->gpu))
		return fail_usage(err,
				  "--faults adds to the overview, so it takes no flag that asks "
				  "for one table. For a table of causes, use --sort cause.");
	if (q->request.off_cpu &&
	    (q->request.keys.len || q->request.all_faults || q->csv || a->um || a->gpu))
		return fail_usage(err, "--off-cpu has tables of its own, so it takes no flag that "
				       "asks for others, and no --csv.");
	if (q->request.off_cpu && (filter_wants_only_samples(&q->filter) || q->filter.cpus))
		return fail_usage(
			err, "--off-cpu divides each thread's whole time, so it takes only --pid, "
			     "--tid, --comm, --program and --time. Leave the other filters out.");
	if (a->heap)
		return print_heap(a, err);
	if (a->um || a->gpu)
		return print_cuda(a, err);
	rc = query_make(&query, &q->request, err);
	if (!rc && a->header)
		print_header(a, &query);
	if (!rc && !a->header_only && q->request.off_cpu)
		(q->inputs.json ? off_cpu_print_json : off_cpu_print_text)(stdout, &query, q->top);
	else if (!rc && !a->header_only)
		(q->csv		  ? report_print_csv
		 : q->inputs.json ? report_print_json
				  : report_print_text)(stdout, &query, &a->options);
	if (!rc && q->csv) {
		if (query.parts[PART_COVERAGE].keys.len)
			*array_push(&query.notes) = query_describe_coverage(&query);
		array_for_each (note, &query.notes)
			notice("%s", *note);
	}
	query_free(&query);
	return rc;
}

int command_report(int argc, char **argv)
{
	struct arguments a = { 0 };
	struct command_line line = {
		.usage = "report [FILE...] [FLAGS]",
		.about = "Shows who faulted, where, for how long and how much: an overview, or "
			 "with --sort one table.\nSeveral files are summed.",
		.examples = "  umrec report\n"
			    "  umrec report --sort pid,sym --by time --top 20 -g\n"
			    "  umrec report --children --percent-limit 1\n"
			    "  umrec report --tree top-down\n"
			    "  umrec report --um --by bytes\n"
			    "  umrec report a.data b.data --sort mapping --comm cc1plus --csv\n",
		.groups = { query_flag_group(&a.query),
			    { flags, take, &a },
			    input_flag_group(&a.query.inputs),
			    symfs_flag_group(&a.query.inputs),
			    filter_flag_group(&a.query.filter) },
	};
	struct error err;
	int rc = call_graph_form_take(&a.form, &argc, argv, &err);

	if (!rc)
		rc = query_flags_parse(&a.query, &line, argc, argv, &err);
	if (!rc)
		rc = print_report(&a, &err);
	query_flags_free(&a.query);
	return command_status(rc, &err);
}
