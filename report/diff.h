/* The answer to `umrec diff`: the rows of two recordings, matched by name. */
#pragma once

#include "report/query.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

/* A stack of a diff has each side's amount in sums[], and after those the larger of the two. */
#define DIFF_LARGER ((enum measure)SIDES)
_Static_assert(SIDES < (int)MEASURES, "a stack has room for the sums of a diff");

struct diff_row {
	const uint64_t *values; /* one for each key */
	const char *dso;	/* of the function, if that is a key */
	uint64_t amounts[SIDES];
	bool lower_bounds[SIDES];
};

struct diff {
	const char *const *paths;
	struct query sides[SIDES];
	struct key_list
		keys; /* those asked for; any that would not match is replaced by one that does */
	const char *event; /* that the totals and the stacks are of; NULL if there are no samples */
	enum measure measure;
	figure_fn *format; /* prints an amount */
	const char *noun;  /* what the amounts count */
	uint64_t totals[SIDES];
	ARRAY(struct diff_row *) rows; /* largest change first */
	struct stack_list stacks;      /* if the request wants callers */
	struct names notes;

	struct intern_pool pool;
	struct map index; /* from values to rows */
};

/* Compares the two paths of @request. Call diff_free() even after a failure. */
int diff_make(struct diff *d, const struct query_request *request, struct error *err);
void diff_free(struct diff *d);

static inline int64_t diff_change(const uint64_t *amounts)
{
	return (int64_t)(amounts[AFTER] - amounts[BEFORE]);
}

/* Returns the change with its sign, in the diff's unit: "+1,200", "-3.5 ms" or "0". */
struct figure diff_format_change(const struct diff *d, const uint64_t *amounts);

/* Returns the change as a share of @before: "+12.5%", or "new" if that is 0. */
struct figure diff_format_percent(uint64_t before, uint64_t after);
