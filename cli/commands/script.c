#include "report/views/script.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/personality.h"
#include "report/views/perf_script/perf_script.h"

enum {
	FORMAT = FLAG_LONG_ONLY,
	HEADER,
	NANOSECONDS,
	INLINE,
	NO_INLINE,
	SWITCHES,
};

struct layout {
	bool is_chosen, is_perfs;
	struct perf_script_options perf;
};

static const struct flag layout_flags[] = {
	{ FORMAT, "format", "NAME",
	  "umrec, or perf for the layout of perf script, which the next six imply" },
	{ 'F', "fields", "LIST",
	  "these fields, as in comm,tid,ip,sym; or more or fewer, as in +pid,-period" },
	{ HEADER, "header", NULL, "begin with comments on the machine and the events" },
	{ NANOSECONDS, "ns", NULL, "times in nanoseconds" },
	{ 'G', "hide-call-graph", NULL, "no stacks" },
	{ NO_INLINE, "no-inline", NULL, "no inlined functions in stacks" },
	{ SWITCHES, "show-switch-events", NULL, "context switches too" },
	{ INLINE, "inline" },
	{ 'f', "force" },
	{ 0 },
};

static int take_layout(void *context, int id, const char *value, struct error *err)
{
	struct layout *l = context;

	if (id == FORMAT && strcasecmp(value, "perf") != 0 && strcasecmp(value, "umrec") != 0)
		return fail_usage(err, "bad --format '%s'. Give umrec or perf; JSON is --json.",
				  value);
	if (id == 'f') /* perf's check of the file's owner, which umrec does not make */
		return 0;
	l->is_chosen = true;
	l->is_perfs = id != FORMAT || !strcasecmp(value, "perf");
	l->perf.shows_switches |= id == SWITCHES;
	l->perf.header |= id == HEADER;
	l->perf.nanoseconds |= id == NANOSECONDS;
	l->perf.hides_stacks |= id == 'G';
	if (id == INLINE || id == NO_INLINE)
		l->perf.hides_inlined = id == NO_INLINE;
	return id == 'F' ? perf_columns_add(&l->perf.columns, value, err) : 0;
}

static int print_script(const struct inputs *inputs, struct filter *filter,
			const struct layout *layout, struct error *err)
{
	struct intern_pool pool = { 0 };
	struct analysis a;
	int rc = inputs_open_one(inputs, &a, &pool, err) ? -1 : filter_bind(filter, a.r, err);

	if (!rc) {
		if (layout->is_perfs)
			perf_script_print(stdout, &a, filter, &layout->perf);
		else
			script_print(stdout, &a, filter, inputs->json);
		fflush(stdout);
		if (a.r->failure)
			rc = fail(err, "%s", a.r->failure->text);
	}
	analysis_close(&a);
	intern_free(&pool);
	return rc;
}

int command_script(int argc, char **argv)
{
	struct inputs inputs = { .may_follow = true };
	struct filter filter = { 0 };
	struct layout layout = { 0 };
	struct command_line line = {
		.usage = "script [FILE] [FLAGS]",
		.about = "Prints every record in time order, as text or as one JSON object a line.",
		.examples = "  umrec script | less\n  umrec script --json --comm cc1plus --time "
			    "1,1.5\n"
			    "  umrec record -p 1234 -o - | umrec script - --json\n"
			    "  umrec script --format perf | stackcollapse-perf.pl\n",
		.groups = { input_flag_group(&inputs),
			    json_flag_group(&inputs.json),
			    { layout_flags, take_layout, &layout },
			    symfs_flag_group(&inputs),
			    filter_flag_group(&filter) },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	if (!layout.is_chosen)
		layout.is_perfs = acts_as_perf() && !inputs.json;
	if (!rc && layout.is_perfs && inputs.json)
		rc = fail_usage(&err, "--json and perf's layout are two formats. Choose one.");
	if (!rc)
		rc = print_script(&inputs, &filter, &layout, &err);
	filter_free(&filter);
	inputs_free(&inputs);
	return command_status(rc, &err);
}
