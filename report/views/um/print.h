/* These functions print `umrec report --um` as text, JSON or CSV. */
#pragma once

#include "report/views/um/query.h"

/* @top limits the rows of each table. With 0, the text shows ten rows and the others show all. */
void um_print_text(FILE *out, const struct um_usage *u, size_t top);
void um_print_json(FILE *out, const struct um_usage *u, size_t top);

/* The CSV joins the totals and the three tables. It leaves out the bouncing ranges. */
void um_print_csv(FILE *out, const struct um_usage *u, size_t top);
