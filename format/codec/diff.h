/* Which of up to 64 words differ. Every version gives the same answer. */
#pragma once

#include "events/sample.h"

typedef uint64_t diff_fn(const record_word *a, const uint64_t *b, unsigned int count);

diff_fn diff_portable;

/* The fastest version that this CPU runs. */
diff_fn *diff_select(void);
