/* Parses the command line of a subcommand, and answers --help. */
#pragma once

#include "cli/command_line.h"

/* Returns a group with the one flag --json, which sets @as_json. */
struct flag_group json_flag_group(bool *as_json);

enum {
	FLAGS_HELPED = 1, /* --help was given and answered */
};

/*
 * Hands each flag to its group, and sets @operands to the NULL-ended rest. @argv[0] is the
 * subcommand. Returns 0, FLAGS_HELPED or -1.
 */
int flags_parse(const struct command_line *line, int argc, char **argv, char ***operands,
		struct error *err);
