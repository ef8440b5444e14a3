/*
 * Works out the bytes that each fault mapped, from the kernel's reports of resident size.
 * It must see a recording's items in time order. docs/report.md has the rules.
 */
#pragma once

#include "read/model/model.h"
#include "read/sample/item.h"

struct resident;

struct resident *resident_new(const struct recording *r, const struct model *model);
void resident_free(struct resident *t);

/* Takes a fault as it starts, a change of resident size, or a side-band record. */
void resident_take(struct resident *t, const struct item *item);

/* Call once for each fault taken, when it has completed or is given up. Sets fault->populated. */
void resident_settle(struct resident *t, struct item *fault);
