#include "report/views/stats.h"
#include "cli/commands.h"
#include "cli/input_flags.h"

enum {
	GAPS = FLAG_LONG_ONLY,
	CPUS,
};

static const struct flag flags[] = {
	{ GAPS, "gaps", NULL, "list every gap, not only the largest" },
	{ CPUS, "cpus", NULL, "list every CPU, not only the worst" },
	{ 0 },
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct stats_options *options = context;

	(void)value;
	(void)err;
	options->all_gaps |= id == GAPS;
	options->all_cpus |= id == CPUS;
	return 0;
}

static int print_stats(const char *path, bool as_json, const struct stats_options *options,
		       struct error *err)
{
	struct json json = { .out = stdout };
	struct recording *r;
	struct balance balance;

	if (recording_open(&r, path, err))
		return -1;
	recording_warn(r);
	balance_make(&balance, r);
	if (as_json) {
		json_begin_object(&json, NULL);
		stats_print_json(&json, &balance);
		json_end_object(&json);
	} else {
		stats_print_text(stdout, &balance, options);
	}
	balance_free(&balance);
	recording_close(r);
	return 0;
}

int command_stats(int argc, char **argv)
{
	struct stats_options options = { 0 };
	struct inputs inputs = { 0 };
	struct command_line line = {
		.usage = "stats [FILE...] [FLAGS]",
		.about =
			"Shows what each recording counted, kept and lost, when, and at what cost.",
		.examples = "  umrec stats\n  umrec stats app.data --json | jq .lost_percent\n",
		.groups = { input_flag_group(&inputs),
			    json_flag_group(&inputs.json),
			    { flags, take, &options } },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	for (size_t i = 0; !rc && i < inputs.paths.len; i++) {
		if (i && !inputs.json)
			putchar('\n');
		rc = print_stats(inputs.paths.items[i], inputs.json, &options, &err);
	}
	inputs_free(&inputs);
	return command_status(rc, &err);
}
