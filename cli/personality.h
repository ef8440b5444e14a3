/* Under the name umrec-perf, or through a link that is called perf, umrec has perf's defaults. */
#pragma once

#include <stdbool.h>

bool acts_as_perf(void);

/* Returns the file that is recorded to, and read, when none is named. */
const char *default_recording(void);
