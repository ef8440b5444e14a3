#include "cli/doctor/doctor.h"
#include "cli/commands.h"
#include "cli/perf_flags.h"
#include "cli/record_flags.h"

int command_doctor(int argc, char **argv)
{
	struct record_options options;
	bool as_json = false;
	struct command_line line = {
		.usage = "doctor [--json] [FLAGS OF record]",
		.about = "Checks what this machine allows this user, and gives the fix for each "
			 "thing missing.\n"
			 "With record's flags, it shows the plan for that recording.",
		.examples = "  umrec doctor\n  umrec doctor -a --threads=numa --call-graph dwarf\n",
		.groups = { json_flag_group(&as_json), record_flag_group(&options),
			    perf_flag_group() },
	};
	struct error err;
	char **operands;
	int rc;

	record_options_init(&options);
	rc = flags_parse(&line, argc, argv, &operands, &err);
	if (!rc && *operands)
		rc = fail_usage(&err, "doctor takes only flags, not '%s'.", *operands);
	if (!rc)
		rc = doctor_print(stdout, &options, as_json, &err);
	record_options_free(&options);
	return command_status(rc, &err);
}
