/* Describes the recording as a whole: its origin, its loss, its cost, and the filter. */
#pragma once

#include "export/html/page.h"
#include "read/ledger/ledger.h"
#include "read/sample/filter.h"

/* Writes the facts. Call it after the pass, because decoding can find more damage. */
void facts_put(struct page *p, const struct ledger *l, const struct filter *filter);
