/* The heap and CUDA reports show names and stacks in the same way, through these functions. */
#pragma once

#include "base/json.h"
#include "base/table.h"
#include "report/gpu/stacks.h"

/* This indents a line that belongs to the row above it. */
#define DETAIL "      "

/* Appends @name, cut to a line's width, or @otherwise if it is NULL. The JSON has names whole. */
void put_short_name(struct buffer *text, const char *name, const char *otherwise);

/*
 * Adds a line with @figure and the stack's nearest callers, if it has any. @figure may be NULL, and
 * so may @stack, here and below.
 */
void table_add_callers(struct table *t, const char *figure, const struct cpu_stack *stack);

/* Returns the leaf and all its callers on one line. The caller frees it. */
char *cpu_stack_describe(const struct cpu_stack *stack);

/* Writes the member "stack". */
void json_put_cpu_stack(struct json *j, const struct cpu_stack *stack);
