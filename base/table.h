/* A text table whose columns are as wide as their widest cell. Every cell is escaped. */
#pragma once

#include <stdio.h>

#include "base/file.h"
#include "base/map.h"

/* Set the first two members and zero the rest. */
struct table {
	const char *align; /* one letter for each column: l or r */
	int indent;
	struct names cells;
	struct map lines; /* by the number of cells before them, to a struct names */
};

/* Fills the next cell, row by row. */
__attribute__((format(printf, 2, 3))) void table_cell(struct table *t, const char *format, ...);

/* Fills as many cells as @texts has parts, separated by tabs. For umrec's own words only. */
void table_cells(struct table *t, const char *texts);

/* Adds a line of its own after the last whole row. It does not affect the columns. */
__attribute__((format(printf, 2, 3))) void table_line(struct table *t, const char *format, ...);

/* Leaves the rest of the row empty. */
void table_end_row(struct table *t);

/* Prints the table and frees its cells. */
void table_print(struct table *t, FILE *out);
