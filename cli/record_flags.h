/* The flags that say what to record and how, for the subcommands that take them. */
#pragma once

#include "cli/flags.h"
#include "record/plan/setup.h"

struct flag_group record_flag_group(struct record_options *options);

/* Whether the flag @id is about how umrec works, rather than about what is recorded. */
bool record_flag_tunes_recorder(int id);
