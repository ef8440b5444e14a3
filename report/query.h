/* The answer to one `umrec report`: groupings over one or more recordings, and their caveats. */
#pragma once

#include "base/file.h"
#include "report/findings/survey.h"
#include "report/gpu/summary.h"
#include "report/group/group_by.h"
#include "report/group/row_stacks.h"
#include "report/title.h"

enum ranking {
	BY_SAMPLES, /* each weighed by its period */
	BY_TIME,    /* in faults, in memory accesses, or else the sum of periods */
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
	bool callers;  /* the stacks of each row are wanted */
	bool children; /* rows are ranked by their inclusive sums; this needs keys */
	bool top_down; /* as in struct row_stacks */
	size_t max_depth;
	bool off_cpu;	 /* the overview's survey has no budget, and keeps the stacks of threads */
	bool all_faults; /* the overview's survey has no budget, and keeps the slowest faults */
};

enum query_part {
	PART_TOTAL,   /* by event */
	PART_ROWS,    /* the keys asked for; in the overview, processes */
	PART_CALLERS, /* the rows' keys and the stack; in the overview, the code's */
	PART_FRAMES,  /* what the inclusive rows are summed from */
	PART_CODE,    /* this part and the next seven are for the overview */
	PART_MAPPINGS,
	PART_KINDS,
	PART_CAUSES, /* the survey fills this part */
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
	struct grouping inclusive; /* with children: the rows of PART_ROWS, with their callees */
	struct row_stacks stacks;
	const struct filter *row_filter; /* if --sym and --dso choose inclusive rows; or NULL */
	struct survey survey;		 /* this and the next are for the overview */
	struct findings findings;
	bool is_overview, has_callers, has_children;
	enum measure measure; /* what rows are ranked by, and their shares are of */
	bool shows_event;     /* the event was asked for as a key, or it tells rows apart */

	struct title title;
	uint64_t samples, lost_samples; /* whatever the filter */
	bool complete;
	bool has_shortfall; /* samples are missing, although no ring lost them */
	bool only_faults, has_faults, has_periods, has_latency, has_populated, has_addresses,
		has_stacks;
	bool has_weights;
	bool has_kernel_mode; /* some event was recorded there */
	struct names clocks;  /* the events whose periods are ns */
	bool only_clocks;
	bool is_of_command; /* umrec started the program, so it could have loaded its hooks */
	bool lacks_latency; /* every fault was recorded, but not its completion */
	bool has_allocations, has_um;
	struct gpu_summary gpu;	  /* in the overview */
	struct coverage coverage; /* if its part was made */
	struct names header;	  /* lines that say where and how each recording was made */
	struct names notes;
};

/* Reads the recordings. Call query_free() even after a failure. */
int query_make(struct query *q, const struct query_request *request, struct error *err);
void query_free(struct query *q);

/* Sorts @table, which has KEY_EVENT, as the query's own parts are sorted. */
void query_rank(const struct query *q, struct grouping *table);

/* Returns the total of the event that @row of @table belongs to. */
const struct group *query_total(const struct query *q, const struct grouping *table,
				const struct group *row);

/* Returns the sums of @row with those of its callees, or @row itself if @table has no such sums. */
const struct group *query_inclusive(const struct query *q, const struct grouping *table,
				    const struct group *row);

/* Returns whether @row of @table passes the filters that apply to rows and not to samples. */
bool query_takes_row(const struct query *q, const struct grouping *table, const struct group *row);

typedef struct figure figure_fn(uint64_t amount);

/* Returns the function that prints @measure in the unit that it has for the event of @total. */
figure_fn *query_format(const struct query *q, const struct group *total, enum measure measure);

/* Returns what @measure counts, in a word: "faults", "time" and so on. */
const char *query_noun(const struct query *q, enum measure measure);

/* Says in one sentence how many samples have an object. The caller frees it. */
char *query_describe_coverage(const struct query *q);
