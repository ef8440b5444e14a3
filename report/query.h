/* The answer to one `umrec report`: groupings over one or more recordings, and their caveats. */
#pragma once

#include "base/file.h"
#include "report/group/group_by.h"
#include "report/title.h"

enum ranking {
	BY_SAMPLES,
	BY_TIME, /* in faults, in memory accesses, or else the sum of periods */
	BY_BYTES,
};

struct query_request {
	const char *const *paths;
	size_t path_count;
	const char *symfs;
	const struct names *wrappers;
	struct filter *filter;
	struct key_list keys; /* none for the overview */
	enum ranking by;
	bool callers;
};

enum query_part {
	PART_TOTAL,   /* by event */
	PART_ROWS,    /* the keys asked for; in the overview, processes */
	PART_CALLERS, /* the rows' keys and the stack; in the overview, the code's */
	PART_CODE,    /* this part and the next six are for the overview */
	PART_MAPPINGS,
	PART_KINDS,
	PART_LEVELS,
	PART_HOSTS,
	PART_OBJECTS,
	PART_MARKERS,
	PART_COVERAGE, /* wherever there are objects */
	PART_COUNT,
};

/* How many of the samples with a data address were charged to what. */
struct coverage {
	uint64_t samples, by_kind[OBJECT_KINDS];
	uint64_t charged;		       /* to more than a mapping */
	uint64_t anonymous, anonymous_charged; /* of the faults on anonymous memory */
	bool uncertain;
};

struct query {
	struct intern_pool pool;
	struct grouping parts[PART_COUNT]; /* ranked; a part that was not made has no keys */
	bool is_overview, has_callers;
	enum measure measure; /* what rows are ranked by, and their shares are of */
	bool shows_event;     /* the event was asked for as a key, or it tells rows apart */

	struct title title;
	uint64_t samples, lost_samples; /* whatever the filter */
	bool complete;
	bool only_faults, has_faults, has_periods, has_latency, has_populated, has_addresses,
		has_stacks;
	bool has_weights;
	bool has_allocations, has_um;
	struct coverage coverage; /* if its part was made */
	struct names notes;
};

/* Reads the recordings. Call query_free() even after a failure. */
int query_make(struct query *s, const struct query_request *request, struct error *err);
void query_free(struct query *s);
