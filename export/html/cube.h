/*
 * A cube holds sums by several dimensions at once, so that the page can filter by some of them and
 * group by another. Unlike a group, a cell has no distribution, and its values can be merged later.
 */
#pragma once

#include "export/html/page.h"
#include "report/group/groups.h"

/* page/cubes.js has the same list. */
enum dimension {
	DIM_PROGRAM, /* the values of those up to LABELLED_DIMS are the numbers of labels */
	DIM_PROCESS,
	DIM_MARKER,
	DIM_OBJECT,
	DIM_CAUSE,
	DIM_THREAD,
	DIM_CPU,
	DIM_KIND,
	DIM_LEVEL,
	DIM_CODE,
	LABELLED_DIMS,
	DIM_EVENT = LABELLED_DIMS,
	DIM_BIN,
	DIM_LAST_BIN,
	DIM_STACK, /* twice a node of the tree, plus one if the stack went on below it */
	DIMS,
};

#define CUBE_MAX_DIMS 11

/* What is uncertain about some of a cell's samples, as in struct group. */
enum doubt {
	DOUBT_LOWER_BOUND = 1,
	DOUBT_OBJECT = 2,
	DOUBT_POPULATED = 4,
};

struct cube_cell {
	uint32_t values[CUBE_MAX_DIMS]; /* in the order of the cube's dimensions */
	uint32_t doubts;
	uint64_t sums[MEASURES];
};

/* Set the first two members, and zero the rest. */
struct cube {
	size_t dim_count;
	enum dimension dims[CUBE_MAX_DIMS];
	ARRAY(struct cube_cell) cells;
	uint32_t *slots; /* a hash table of the cells' positions plus one */
	size_t slot_count;
	size_t last; /* the cell that is the likeliest to be added to next */
};

/* Returns the position of @dim among the cube's dimensions, or -1. */
int cube_find_dim(const struct cube *c, enum dimension dim);

/* @values is by enum dimension. */
void cube_add(struct cube *c, const uint32_t *values, const uint64_t *sums, uint32_t doubts);

/* Adds the cells of @wide, which has every dimension of @c. */
void cube_add_all(struct cube *c, const struct cube *wide);

/* Sums the cells that are equal. Call it after changing their values, before any other function. */
void cube_settle(struct cube *c);

/* Appends the cells, as page/cubes.js reads them. */
void cube_pack(const struct cube *c, struct buffer *out);
void cube_free(struct cube *c);
