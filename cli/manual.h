/* The manual page that `umrec COMMAND --help=man` prints, from the same tables as --help. */
#pragma once

#include "cli/command_line.h"

/* main() prints the title, since only it has the summaries. The subcommand prints the body. */
void manual_print_title(const char *name, const char *summary);
void manual_print_body(const struct command_line *line);
