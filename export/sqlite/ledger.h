/* The tables of what a recording says of itself, and of what it lacks. */
#pragma once

#include "export/sqlite/catalog.h"
#include "export/throttles.h"

struct ledger_tables {
	struct catalog *catalog;
	struct insert *gap;
	struct throttles throttles;
};

void ledger_tables_init(struct ledger_tables *t, struct catalog *catalog);

/* Takes any ITEM_OTHER, in time order, even a rejected one. */
void ledger_tables_take(struct ledger_tables *t, const struct item *item);

/* Writes the remaining rows, and frees @t. Call it after decoding, which can find damage. */
void ledger_tables_finish(struct ledger_tables *t);
