/* `umrec script`: every record in time order. */
#pragma once

#include <stdio.h>

#include "report/filter.h"

/* @filter is bound to @r. Stops early if @out fails. */
void script_print(FILE *out, struct recording *r, const struct filter *filter, bool as_json);
