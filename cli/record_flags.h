/* The flags that say what to record and how, for the subcommands that take them. */
#pragma once

#include "cli/flags.h"
#include "record/plan/setup.h"

struct flag_group record_flag_group(struct record_options *options);

/* Returns whether the flag @id changes how umrec works, and not what it records. */
bool record_flag_tunes_recorder(int id);
