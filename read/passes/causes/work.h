/*
 * Charges to each fault the pages that the kernel read during it, and its time in reclaim and
 * compaction. This pass must see a recording's items in time order.
 */
#pragma once

#include "read/sample/item.h"

struct work_pass;

/* Returns NULL if the recording lacks the tracepoints. */
struct work_pass *work_new(const struct recording *r);
void work_free(struct work_pass *w);

/* Returns whether @item is a sample of one of the tracepoints. */
bool work_owns(const struct work_pass *w, const struct item *item);

/* Takes such an item, and adds it to @fault, which its thread is in; @fault may be NULL. */
void work_take(struct work_pass *w, const struct item *item, struct item *fault);

/* Call once for each fault, when it has completed or is given up. */
void work_settle(struct work_pass *w, struct item *fault);
