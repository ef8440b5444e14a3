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

/* For any ITEM_OTHER, in time order. */
void ledger_tables_take(struct ledger_tables *t, const struct item *item);

/* Writes the rest, and frees it. Call it after decoding, which can find damage. */
void ledger_tables_finish(struct ledger_tables *t);
