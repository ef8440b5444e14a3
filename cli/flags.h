/* Command lines, described by tables that serve for parsing and for --help alike. */
#pragma once

#include "base/alloc.h"
#include "base/message.h"

/* An id below this is also the flag's letter. */
#define FLAG_LONG_ONLY 256

/* A table of these ends with id 0. */
struct flag {
	int id;
	const char *name;
	const char *value; /* NULL for none; in [brackets] if it is optional */
	const char *help;  /* NULL keeps it out of --help */
};

struct flag_group {
	const struct flag *flags;
	int (*take)(void *context, int id, const char *value, struct error *err);
	void *context;
};

struct command_line {
	const char *usage; /* after "umrec " */
	const char *about, *examples;
	struct flag_group groups[5]; /* the unused ones are zero */
	bool runs_command;	     /* the first word that is no flag ends the flags */
};

/* --json. */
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
