/* Writes `umrec script`, which is every record in time order. */
#pragma once

#include <stdio.h>

#include "read/model/analysis.h"
#include "read/sample/filter.h"

/* @filter is bound to the recording. The function stops early if @out fails. */
void script_print(FILE *out, const struct analysis *a, const struct filter *filter, bool as_json);
