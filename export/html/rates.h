/* Samples and their loss over time: in all, and on each CPU. */
#pragma once

#include "export/html/axis.h"
#include "export/html/cells.h"
#include "read/ledger/ledger.h"

/* A zeroed struct is empty. */
struct rates {
	struct cells all;     /* it has one row, but for SERIES_COST */
	struct cells per_cpu; /* by axis_cpu_row() */
};

void rates_add_sample(struct rates *t, unsigned int event, const struct item *sample,
		      uint32_t column, uint64_t weight);

/* Takes a fault or a migration of unified memory. A migration is spread over its duration. */
void rates_add_gpu(struct rates *t, unsigned int series, const struct axis *axis,
		   const struct client_record *r);

/* Nobody knows whose samples were in a gap, so only the filters on CPUs and time apply. */
void rates_add_gaps(struct rates *t, const struct recording *r, const struct filter *filter,
		    const struct axis *axis);
void rates_put(struct rates *t, struct page *p, const struct ledger *l,
	       const struct filter *filter);
void rates_free(struct rates *t);
