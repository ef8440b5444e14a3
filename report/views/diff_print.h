/* Writes the answer to `umrec diff` as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "report/diff.h"

/* @top limits the rows; 0 is no limit, or in text a screenful. */
void diff_print_text(FILE *out, const struct diff *d, size_t top);
void diff_print_json(FILE *out, const struct diff *d, size_t top);
void diff_print_csv(FILE *out, const struct diff *d, size_t top);
