/* Fills the tables of samples, context switches and allocations. Each function applies the filters.
 */
#pragma once

#include "export/sqlite/catalog.h"
#include "read/sample/tracepoints.h"

struct sample_tables {
	struct catalog *catalog;
	struct insert *sample, *field, *context_switch, *allocation;
	struct tracepoints tracepoints;
};

void sample_tables_init(struct sample_tables *t, struct catalog *catalog);
void sample_tables_fini(struct sample_tables *t);

void sample_tables_add_sample(struct sample_tables *t, const struct item *item);
void sample_tables_add_switch(struct sample_tables *t, const struct item *item);
void sample_tables_add_allocation(struct sample_tables *t, const struct item *item);
