/* The flags of the subcommands that read recordings: which files, and which samples of them. */
#pragma once

#include "cli/flags.h"
#include "report/filter.h"

struct inputs {
	ARRAY(const char *) paths;
	bool json;
};

/* -i and --json. */
struct flag_group input_flag_group(struct inputs *inputs);
struct flag_group filter_flag_group(struct filter *filter);

/* flags_parse(), after which @inputs also has the operands, or umrec.data if it would be empty. */
int inputs_parse(struct inputs *inputs, const struct command_line *line, int argc, char **argv,
		 struct error *err);
