/* `umrec report --um`, as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "report/views/um/usage.h"

/* @top limits the rows of each table; 0 is no limit, or in text a screenful. */
void um_print_text(FILE *out, const struct um_usage *u, size_t top);
void um_print_json(FILE *out, const struct um_usage *u, size_t top);

/* The totals and the three tables as one. Bouncing ranges have other columns, and are left out. */
void um_print_csv(FILE *out, const struct um_usage *u, size_t top);
