#include <strings.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "report/views/report.h"
#include "report/views/um/print.h"

enum {
	BY = FLAG_LONG_ONLY,
	TOP,
	CSV,
	UM,
	IGNORED,
};

struct arguments {
	struct query_request request;
	uint64_t top;
	bool csv, um;
};

static int take_ranking(enum ranking *by, const char *value, struct error *err)
{
	static const char *const names[] = {
		[BY_SAMPLES] = "samples", [BY_TIME] = "time", [BY_BYTES] = "bytes"
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcasecmp(value, names[i])) {
			*by = i;
			return 0;
		}
	}
	return fail_usage(err, "bad --by '%s'. Give samples, time or bytes.", value);
}

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	a->csv |= id == CSV;
	a->um |= id == UM;
	a->request.callers |= id == 'g';
	if (id == TOP && (!parse_count(value, &a->top) || !a->top))
		return fail_usage(err, "bad --top '%s'. Give a number above 0.", value);
	if (id == BY)
		return take_ranking(&a->request.by, value, err);
	return id == 's' ? key_list_parse(&a->request.keys, value, err) : 0;
}

static int print_um(const struct arguments *a, bool as_json, struct error *err)
{
	struct um_usage usage;
	int rc;

	if (a->request.keys.len)
		return fail_usage(err,
				  "--um has tables of its own, so it takes no --sort. Rank them "
				  "with --by.");
	if (a->request.filter->events.len)
		return fail_usage(err,
				  "--um takes no --event, because CUDA's records belong to none. "
				  "Leave it out.");
	rc = um_usage_make(&usage, &a->request, err);
	if (!rc && a->csv) {
		um_print_csv(stdout, &usage, a->top);
		array_for_each (note, &usage.notes)
			notice("%s", *note);
	} else if (!rc) {
		(as_json ? um_print_json : um_print_text)(stdout, &usage, a->top);
	}
	um_usage_free(&usage);
	return rc;
}

static int print_report(struct arguments *a, const struct inputs *inputs, struct error *err)
{
	struct query query;
	int rc;

	if (a->csv && (inputs->json || a->request.callers))
		return fail_usage(
			err, "--csv goes with neither --json nor -g. For stacks, use `umrec export "
			     "--format folded`.");
	a->request.paths = inputs->paths.items;
	a->request.path_count = inputs->paths.len;
	a->request.symfs = inputs->symfs;
	a->request.wrappers = &inputs->wrappers;
	if (a->um)
		return print_um(a, inputs->json, err);
	rc = query_make(&query, &a->request, err);
	if (!rc && a->csv) {
		report_print_csv(stdout, &query, a->top);
		if (query.parts[PART_COVERAGE].keys.len)
			*array_push(&query.notes) = report_describe_coverage(&query);
		array_for_each (note, &query.notes)
			notice("%s", *note);
	} else if (!rc) {
		(inputs->json ? report_print_json : report_print_text)(stdout, &query, a->top);
	}
	query_free(&query);
	return rc;
}

int command_report(int argc, char **argv)
{
	struct inputs inputs = { 0 };
	struct filter filter = { 0 };
	struct arguments a = { .request.filter = &filter };
	char *keys = key_names();
	const struct flag flags[] = {
		{ 's', "sort", "KEYS", keys },
		{ BY, "by", "WHAT", "rank by samples (default), time or bytes" },
		{ TOP, "top", "N", "only the first N rows" },
		{ 'g', "call-graph", NULL, "show each row's commonest callers" },
		{ UM, "um", NULL, "CUDA unified memory, by allocation, kernel and CPU stack" },
		{ CSV, "csv", NULL, "print CSV" },
		{ IGNORED, "stdio", NULL, NULL },
		{ 0 },
	};
	struct command_line line = {
		.usage = "report [FILE...] [FLAGS]",
		.about = "Shows who faulted, where, for how long and how much: an overview, or "
			 "with --sort one table.\nSeveral files are summed.",
		.examples = "  umrec report\n"
			    "  umrec report --sort pid,sym --by time --top 20 -g\n"
			    "  umrec report --um --by bytes\n"
			    "  umrec report a.data b.data --sort mapping --comm cc1plus --csv\n",
		.groups = { { flags, take, &a },
			    input_flag_group(&inputs),
			    json_flag_group(&inputs.json),
			    symfs_flag_group(&inputs),
			    filter_flag_group(&filter) },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	if (!rc)
		rc = print_report(&a, &inputs, &err);
	filter_free(&filter);
	inputs_free(&inputs);
	free(keys);
	return command_status(rc, &err);
}
