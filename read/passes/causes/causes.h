/*
 * Works out why each fault happened. This pass must see a recording's items in time order, from
 * its start, and whatever the filters say.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/sample/item.h"

struct causes;

/* Returns NULL if the recording has no faults. */
struct causes *causes_new(const struct analysis *a);

/* Warns if a limit made some causes unknown. */
void causes_free(struct causes *c);

/* Takes any item, and sets item->why if it is a fault. */
void causes_take(struct causes *c, struct item *item);
