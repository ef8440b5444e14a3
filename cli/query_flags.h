/* The flags that `report` and `diff` share: which rows to make, and how to print them. */
#pragma once

#include "cli/input_flags.h"
#include "report/query.h"

struct query_flags {
	struct query_request request;
	struct inputs inputs;
	struct filter filter;
	uint64_t top; /* 0 if it was not given */
	bool csv;

	char *key_help;
	struct flag table[6];
};

/* Prepares @q, which is all zeros, to take --sort, --by, --top, --json and --csv. */
struct flag_group query_flag_group(struct query_flags *q);

/* Calls inputs_parse(), and completes q->request from the inputs and the filter. */
int query_flags_parse(struct query_flags *q, const struct command_line *line, int argc, char **argv,
		      struct error *err);
void query_flags_free(struct query_flags *q);

/* Reads a percentage of 0 or more, such as 5, 0.5 or 12.5%. */
bool parse_percentage(const char *text, double *value);
