#include "report/views/stats.h"
#include "cli/commands.h"
#include "cli/input_flags.h"

enum {
	GAPS = FLAG_LONG_ONLY,
	CPUS,
	FILES,
};

static const struct flag flags[] = {
	{ GAPS, "gaps", NULL, "list every gap, not only the largest" },
	{ CPUS, "cpus", NULL, "list every CPU, not only the worst" },
	{ FILES, "files", NULL, "of many files, list every one, not only those with loss" },
	{ 0 },
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct stats_options *options = context;

	(void)value;
	(void)err;
	options->all_gaps |= id == GAPS;
	options->all_cpus |= id == CPUS;
	options->all_files |= id == FILES;
	return 0;
}

static void print_stats(struct ledger_set *set, bool as_json, const struct stats_options *options)
{
	struct json json = { .out = stdout };
	bool several = set->files.len > 1;

	if (several)
		ledger_set_sum(set);
	if (as_json) {
		json_begin_object(&json, NULL);
		if (several)
			stats_set_print_json(&json, set);
		else
			stats_print_json(&json, set->files.items);
		json_end_object(&json);
	} else if (several) {
		stats_set_print_text(stdout, set, options);
	} else {
		stats_print_text(stdout, set->files.items, options);
	}
}

int command_stats(int argc, char **argv)
{
	struct stats_options options = { 0 };
	struct inputs inputs = { 0 };
	struct ledger_set set = { 0 };
	struct command_line line = {
		.usage = "stats [FILE...] [FLAGS]",
		.about = "Shows what a recording counted, kept and lost, when, and at what cost. "
			 "Several are merged.",
		.examples = "  umrec stats\n  umrec stats app.data --json | jq .lost_percent\n  "
			    "umrec stats run.*\n",
		.groups = { input_flag_group(&inputs),
			    json_flag_group(&inputs.json),
			    { flags, take, &options } },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	for (size_t i = 0; !rc && i < inputs.paths.len; i++)
		rc = ledger_set_add(&set, inputs.paths.items[i], &err);
	if (!rc)
		print_stats(&set, inputs.json, &options);
	ledger_set_free(&set);
	inputs_free(&inputs);
	return command_status(rc, &err);
}
