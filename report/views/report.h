/* Writes the answer to `umrec report` as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "report/views/report_options.h"

void report_print_text(FILE *out, const struct query *q, const struct report_options *o);
void report_print_json(FILE *out, const struct query *q, const struct report_options *o);
void report_print_csv(FILE *out, const struct query *q, const struct report_options *o);
