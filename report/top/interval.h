/* One table of `umrec top`: the faults of one part of a recording, as rates. */
#pragma once

#include <stdio.h>

#include "read/passes/causes/causes.h"
#include "report/group/groups.h"

enum top_view {
	VIEW_PROCESSES,
	VIEW_PROGRAMS,
	VIEW_CODE,
	VIEW_CAUSES,
	TOP_VIEWS,
};

enum top_order {
	ORDER_FAULTS,
	ORDER_TIME,
	ORDER_MAJOR,
	TOP_ORDERS,
};

extern const char *const top_view_names[TOP_VIEWS], *const top_order_names[TOP_ORDERS];

/* It starts zeroed. Only its last members outlast a part, and they do not grow with time. */
struct interval {
	enum top_view view;
	struct intern_pool pool;
	struct grouping rows, total;
	const char *title;
	uint64_t start_realtime_ns, elapsed_ns;
	uint64_t samples, lost_samples, sideband_lost;
	bool has_shortfall; /* samples are missing, although no ring lost them */

	uint32_t part; /* its number, or 0 before the first */
	uint64_t skipped_parts, all_lost_samples;
	struct causes_past past; /* for as long as the view is of causes */
};

/* Replaces the rows by those of the part in @fd. The same part may be read again, for a new view.
 */
int interval_read(struct interval *v, int fd, enum top_view view, struct error *err);
void interval_free(struct interval *v);

/* Prints at most @max_rows rows. Unless @columns is 0, long names are shortened to suit it. */
void interval_print(FILE *out, struct interval *v, enum top_order order, size_t max_rows,
		    size_t columns);

/* Returns the most lines that interval_print() prints besides the rows. */
size_t interval_other_lines(const struct interval *v);
