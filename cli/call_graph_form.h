/* The value that perf report's -g takes, such as "folded,0,caller,count". */
#pragma once

#include "report/views/report_options.h"

struct call_graph_form {
	bool given, none;
	bool has_limit, has_order, top_down;
	enum stack_style style;
	enum stack_figure figure;
	double limit;
	uint64_t max_stacks;
};

/*
 * Reads any such value, and takes it out of @argv, where a plain -g remains. getopt cannot do
 * this, because the word after -g may also be a file, and the letter after it another flag.
 */
int call_graph_form_take(struct call_graph_form *form, int *argc, char **argv, struct error *err);
