/* Compares up to 64 words, and returns a bit for each that differs. All versions agree. */
#pragma once

#include "events/sample.h"

typedef uint64_t diff_fn(const record_word *a, const uint64_t *b, unsigned int count);

diff_fn diff_portable;

/* Returns the fastest version that this CPU can run. */
diff_fn *diff_select(void);
