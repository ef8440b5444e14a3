/* `umrec doctor`: what this machine allows this user, found by trying it. */
#pragma once

#include <stdio.h>

#include "record/plan/setup.h"

/* Shows the plan for @options; without a target, for a command. Fails only on bad usage. */
int doctor_print(FILE *out, const struct record_options *options, bool as_json, struct error *err);
