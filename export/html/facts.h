/* Describes the recording as a whole: its origin, its loss, its cost, its warnings, and the filter.
 */
#pragma once

#include "export/export.h"
#include "export/html/page.h"
#include "read/ledger/ledger.h"

/* Writes the facts. Call it after the pass, because decoding can find more damage. */
void facts_put(struct page *p, const struct ledger *l, const struct export_job *job);
