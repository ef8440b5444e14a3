/* A text table whose columns are as wide as their widest cell. Every cell is escaped. */
#pragma once

#include <stdio.h>

#include "base/file.h"
#include "base/map.h"

/* The caller sets @align and @indent, and zeroes the rest. */
struct table {
	const char *align; /* one letter for each column: l or r */
	int indent;
	struct names cells;
	struct map lines; /* the struct names of table_line(), by how many cells precede them */
	size_t *widths;	  /* of the columns, over the rows that were printed so far */
};

/* Fills the next cell, row by row. */
__attribute__((format(printf, 2, 3))) void table_cell(struct table *t, const char *format, ...);

/* Fills a cell for each tab-separated part of @texts, which must not come from a recording. */
void table_cells(struct table *t, const char *texts);

/* Adds a line of free text after the last whole row. It does not widen any column. */
__attribute__((format(printf, 2, 3))) void table_line(struct table *t, const char *format, ...);

/* Leaves the rest of the row empty. */
void table_end_row(struct table *t);

/* Prints and frees the rows so far. Later rows keep these widths, unless they need more. */
void table_flush(struct table *t, FILE *out);

/* Prints the table and frees its cells. */
void table_print(struct table *t, FILE *out);
