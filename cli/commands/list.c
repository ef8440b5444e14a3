#include "cli/commands.h"
#include "cli/event_list.h"
#include "cli/flags.h"

int command_list(int argc, char **argv)
{
	bool as_json = false;
	struct command_line line = {
		.usage = "list [WORD...] [--json]",
		.about = "Lists the events that -e takes on this machine: all, or those with one "
			 "of the words\n"
			 "in their name or kind.",
		.examples = "  umrec list faults\n  umrec list hardware mem_load\n",
		.groups = { json_flag_group(&as_json) },
	};
	struct error err;
	char **words;
	int rc = flags_parse(&line, argc, argv, &words, &err);

	if (!rc)
		list_print(stdout, words, as_json);
	return command_status(rc, &err);
}
