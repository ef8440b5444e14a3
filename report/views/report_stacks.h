/* Writes the stacks behind one row of `umrec report`, in the style that the options choose. */
#pragma once

#include "base/json.h"
#include "base/table.h"
#include "report/views/report_options.h"

/* Adds lines beneath the row that @t has just been given. @row belongs to @table. */
void report_add_stacks(struct table *t, const struct query *q, const struct report_options *o,
		       const struct grouping *table, const struct group *row);

/* Writes the member "tree" or "callers" of the row's object, if the row has stacks. */
void report_put_stacks(struct json *j, const struct query *q, const struct report_options *o,
		       const struct grouping *table, const struct group *row);
