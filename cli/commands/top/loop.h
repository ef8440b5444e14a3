/* The main loop of `umrec top`: it shows each part that the recorder finishes, and takes keys. */
#pragma once

#include "record/plan/setup.h"
#include "report/top/interval.h"

struct top_options {
	struct record_options record;
	uint64_t interval_ns;
	uint64_t max_refreshes, max_rows; /* or 0 */
	enum top_view view;
	enum top_order order;
};

/* Runs until the target ends or the user quits. Returns umrec's exit status. */
int top_run(const struct top_options *options);
