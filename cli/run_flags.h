/* The flags of `umrec record` for long runs: limits, rotation, the flight recorder and control. */
#pragma once

#include "cli/flags.h"
#include "record/plan/setup.h"

struct flag_group run_flag_group(struct record_options *options);

/* Refuses flags that do not go together. Call it after all of them have been parsed. */
int run_flags_check(const struct record_options *options, struct error *err);
