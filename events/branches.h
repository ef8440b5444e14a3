/* Branch stacks: which branches to ask the hardware for, and what it calls them. */
#pragma once

#include <stdint.h>

#include "base/message.h"

/* Reads the argument of -j, such as "any_call,u", as PERF_SAMPLE_BRANCH_* bits. */
int branch_filter_parse(const char *list, uint64_t *bits, struct error *err);

/* Returns perf's name for a PERF_BR_* value, or NULL if the hardware gave no type. */
const char *branch_type_name(unsigned int type);
