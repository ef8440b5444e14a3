/* Everything in a recording in time order, with each fault's completion folded into its sample. */
#pragma once

#include "report/model/model.h"
#include "report/samples/item.h"

struct timeline;

/* Gives at least the items from @from to @to, on the recording's clock. */
struct timeline *timeline_open(struct recording *r, const struct model *model, uint64_t from,
			       uint64_t to);
void timeline_close(struct timeline *t);

/* NULL at the end. The item is valid until the next call. */
const struct item *timeline_next(struct timeline *t);
