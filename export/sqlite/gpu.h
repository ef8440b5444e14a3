/* The tables of GPU work, unified memory and GPU counters. */
#pragma once

#include "export/sqlite/catalog.h"

struct gpu_tables {
	struct catalog *catalog;
	struct insert *event, *counter, *device;
};

void gpu_tables_init(struct gpu_tables *t, struct catalog *catalog);

/* Adds any GPU record that has passed the filters. */
void gpu_tables_add(struct gpu_tables *t, const struct item *item);
