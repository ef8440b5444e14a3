/* The flags of the subcommands that read recordings: which files, and which samples of them. */
#pragma once

#include "cli/flags.h"
#include "read/model/analysis.h"
#include "read/sample/filter.h"

struct inputs {
	ARRAY(const char *) paths;
	const char *symfs;
	struct names wrappers;
	bool json, may_follow;
};

struct flag_group input_flag_group(struct inputs *inputs);
struct flag_group symfs_flag_group(struct inputs *inputs);
struct flag_group filter_flag_group(struct filter *filter);

/* Calls flags_parse() and takes the operands as paths. Without any, the path is the default. */
int inputs_parse(struct inputs *inputs, const struct command_line *line, int argc, char **argv,
		 struct error *err);

/* Opens the recording of a subcommand that takes only one. Close @a even after a failure. */
int inputs_open_one(const struct inputs *inputs, struct analysis *a, struct intern_pool *pool,
		    struct error *err);

void inputs_free(struct inputs *inputs);
