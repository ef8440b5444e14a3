/* `umrec doctor`: what this machine allows this user, found by trying it. */
#pragma once

#include <stdio.h>

#include "record/plan/setup.h"

/* Prints the checks and the plan for @options, by default for a command. Only bad usage fails. */
int doctor_print(FILE *out, const struct record_options *options, bool as_json, struct error *err);
