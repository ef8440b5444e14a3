/* A subcommand's manual page, made from what its --help says. */
#pragma once

#include "cli/flags.h"

void manual_print(const struct command_line *line, const char *name);
