/* `umrec report`, as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "report/query.h"

/* @top limits the rows of each table; 0 is no limit, or in the overview's text, a screenful. */
void report_print_text(FILE *out, const struct query *s, size_t top);
void report_print_json(FILE *out, const struct query *s, size_t top);
void report_print_csv(FILE *out, const struct query *s, size_t top);

/* What the three share. */

/* The commonest stacks of each row of the part that has callers: by group, to a struct callers. */
struct callers {
	size_t len;
	const struct group *stacks[16];
};

struct map report_index_callers(const struct query *s);

/* The names of one of those stacks, leaf first, ending with NULL. */
const char *const *report_stack_of(const struct query *s, const struct group *stack);

/* The weakest source among the group's figures. */
enum populated_source report_populated_source(const struct group *g);

/* One sentence, which the caller frees. */
char *report_describe_coverage(const struct query *s);
