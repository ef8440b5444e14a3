/* These functions print `umrec report --heap`. */
#pragma once

#include "report/heap/usage.h"

struct heap_print_options {
	size_t top; /* It is 0 for the default: ten sites in each table of text, or else all. */
	bool all_stacks; /* Otherwise text has one stack for each site, and JSON has three. */
};

void heap_print_text(FILE *out, const struct heap_usage *u, const struct heap_print_options *o);
void heap_print_json(FILE *out, const struct heap_usage *u, const struct heap_print_options *o);
void heap_print_csv(FILE *out, const struct heap_usage *u, const struct heap_print_options *o);
