/*
 * Works out the bytes that each fault mapped, from the kernel's reports of resident size.
 * This pass must see a recording's items in time order. docs/report.md has the rules.
 */
#pragma once

#include "read/model/model.h"
#include "read/sample/item.h"

struct populated_pass;

struct populated_pass *populated_new(const struct recording *r, const struct model *model);
void populated_free(struct populated_pass *t);

/*
 * Takes any item. It acts on faults as they start, changes of resident size and side-band. A change
 * gets the pid of the process whose size it is, and that whole size as its populated bytes.
 */
void populated_take(struct populated_pass *t, struct item *item);

/* Call once for each fault taken, when it has completed or is given up. Sets fault->populated. */
void populated_settle(struct populated_pass *t, struct item *fault);

/* Call it after model_forget(). */
void populated_forget(struct populated_pass *t);
