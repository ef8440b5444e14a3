#include <strings.h>

#include "cli/commands.h"
#include "cli/query_flags.h"
#include "cli/result_file.h"
#include "export/diff_flame.h"
#include "report/views/diff_print.h"

enum {
	FAIL_OVER = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	{ FAIL_OVER, "fail-over", "PERCENT", "exit with status 1 if the total grew by more" },
	{ 'o', "output", "FILE", "also write a differential flame graph: .svg, .html or .folded" },
	{ 0 },
};

struct arguments {
	struct query_flags query;
	const char *output;
	diff_flame_fn *write_flame;
	double fail_over; /* negative if it was not given */
};

static int take(void *context, int id, const char *value, struct error *err)
{
	const char *extension = strrchr(value, '.') ? strrchr(value, '.') : "";
	struct arguments *a = context;

	if (id == FAIL_OVER && !parse_percentage(value, &a->fail_over))
		return fail_usage(
			err, "bad --fail-over '%s'. Give a percentage, such as 10 or 2.5.", value);
	if (id != 'o')
		return 0;
	a->output = value;
	a->query.request.callers = true;
	a->write_flame = !strcasecmp(extension, ".svg")	     ? diff_flame_svg
			 : !strcasecmp(extension, ".html")   ? diff_flame_html
			 : !strcasecmp(extension, ".folded") ? diff_flame_folded
							     : NULL;
	return a->write_flame ? 0
			      : fail_usage(err,
					   "the name '%s' does not tell the flame graph's format. "
					   "End it with .svg, .html or .folded.",
					   value);
}

static int write_flame(const struct arguments *a, struct diff *d, struct error *err)
{
	struct buffer text = { 0 };
	struct destination file;
	int rc;

	if (result_file_open(&file, a->output, err))
		return -1;
	a->write_flame(&text, d);
	rc = file_write_all(file.fd, text.data, text.len, -1);
	rc = rc ? destination_explain(&file, rc, err) : destination_publish(&file, err);
	result_file_close(&file);
	buffer_free(&text);
	return rc;
}

static int check_growth(const struct diff *d, double limit, struct error *err)
{
	uint64_t before = d->totals[BEFORE], after = d->totals[AFTER];

	if (after > before && (long double)(after - before) * 100 > (long double)before * limit) {
		fflush(stdout);
		return fail(err,
			    "the total grew from %s to %s (%s), which is more than --fail-over "
			    "%g%% allows.",
			    d->format(before).text, d->format(after).text,
			    diff_format_percent(before, after).text, limit);
	}
	if (!after && d->sides[AFTER].samples)
		warning("--fail-over passed, but only because no sample of '%s' counts. Check the "
			"filters.",
			d->paths[AFTER]);
	else if (d->sides[AFTER].lost_samples || d->sides[AFTER].has_shortfall ||
		 !d->sides[AFTER].complete)
		warning("--fail-over passed, but '%s' lacks samples, so its total may really be "
			"larger.",
			d->paths[AFTER]);
	return 0;
}

static int compare(const struct arguments *a, struct error *err)
{
	const struct query_flags *q = &a->query;
	struct diff d;
	int rc;

	if (q->request.path_count != SIDES)
		return fail_usage(
			err, "diff compares two recordings. Name them: umrec diff BEFORE AFTER");
	rc = diff_make(&d, &q->request, err);
	if (!rc && a->output)
		rc = write_flame(a, &d, err);
	if (!rc)
		(q->csv		  ? diff_print_csv
		 : q->inputs.json ? diff_print_json
				  : diff_print_text)(stdout, &d, q->top);
	for (size_t i = 0; !rc && q->csv && i < d.notes.len; i++)
		notice("%s", d.notes.items[i]);
	if (!rc && a->fail_over >= 0)
		rc = check_growth(&d, a->fail_over, err);
	diff_free(&d);
	return rc;
}

int command_diff(int argc, char **argv)
{
	struct arguments a = { .fail_over = -1 };
	struct command_line line = {
		.usage = "diff BEFORE AFTER [FLAGS]",
		.about = "Shows what changed between two recordings, by function or by the keys of "
			 "--sort.\nRows are matched by name, so pids, addresses and rebuilds do "
			 "not matter.",
		.examples = "  umrec diff umrec.data.old umrec.data\n"
			    "  umrec diff before.data after.data --sort object --by time\n"
			    "  umrec diff before.data after.data -o change.svg\n"
			    "  umrec diff main.data branch.data --fail-over 10\n",
		.groups = { query_flag_group(&a.query),
			    { flags, take, &a },
			    symfs_flag_group(&a.query.inputs),
			    filter_flag_group(&a.query.filter) },
	};
	struct error err;
	int rc = query_flags_parse(&a.query, &line, argc, argv, &err);

	if (!rc)
		rc = compare(&a, &err);
	query_flags_free(&a.query);
	return command_status(rc, &err);
}
