#include "report/views/script.h"
#include "cli/commands.h"
#include "cli/input_flags.h"

static int print_script(const struct inputs *inputs, struct filter *filter, struct error *err)
{
	struct intern_pool pool = { 0 };
	struct analysis a;
	int rc = inputs_open_one(inputs, &a, &pool, err) ? -1 : filter_bind(filter, a.r, err);

	if (!rc) {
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
	struct command_line line = {
		.usage = "script [FILE] [FLAGS]",
		.about = "Prints every record in time order, as text or as one JSON object a line.",
		.examples = "  umrec script | less\n  umrec script --json --comm cc1plus --time "
			    "1,1.5\n"
			    "  umrec record -p 1234 -o - | umrec script - --json\n",
		.groups = { input_flag_group(&inputs), json_flag_group(&inputs.json),
			    symfs_flag_group(&inputs), filter_flag_group(&filter) },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	if (!rc)
		rc = print_script(&inputs, &filter, &err);
	filter_free(&filter);
	inputs_free(&inputs);
	return command_status(rc, &err);
}
