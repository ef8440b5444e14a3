/* The flags of `perf record` that umrec accepts and has no use for, and those that it refuses. */
#pragma once

#include "cli/flags.h"

/* None of them is in --help. A refusal names what to use instead. */
struct flag_group perf_flag_group(void);
