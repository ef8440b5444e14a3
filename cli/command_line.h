/* The tables that describe a subcommand, for parsing, --help and its manual page alike. */
#pragma once

#include "base/alloc.h"
#include "base/message.h"

/* A flag whose id is below this has that id as its letter, as in -o. */
#define FLAG_LONG_ONLY 256

/* One flag. A table of flags ends with an id of 0. */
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
