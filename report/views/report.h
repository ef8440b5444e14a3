/* Writes the answer to `umrec report` as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "report/query.h"

/* @top limits the rows of each table; 0 is no limit, or in the overview's text, a screenful. */
void report_print_text(FILE *out, const struct query *s, size_t top);
void report_print_json(FILE *out, const struct query *s, size_t top);
void report_print_csv(FILE *out, const struct query *s, size_t top);

/* The commonest stacks of one row. */
struct callers {
	size_t len;
	const struct group *stacks[16];
};

/* Returns a map from each row's group to its struct callers. Free it with map_free_values(). */
struct map report_index_callers(const struct query *s);

/* Returns the names of one of those stacks, leaf first, ending with NULL. */
const char *const *report_stack_of(const struct query *s, const struct group *stack);

/* Says in one sentence how many samples have an object. The caller frees it. */
char *report_describe_coverage(const struct query *s);
