/* Writes `umrec report --off-cpu`: each thread's wall time, and the stacks where it was lost. */
#pragma once

#include <stdio.h>

#include "report/query.h"

/* Sorts the times in @q, and writes @top rows of each table; if that is 0, a screenful. */
void off_cpu_print_text(FILE *out, struct query *q, size_t top);

/* Writes every row if @top is 0. */
void off_cpu_print_json(FILE *out, struct query *q, size_t top);
