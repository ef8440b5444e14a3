/* Sums by series, row and column. Only cells that hold something take room. */
#pragma once

#include "export/html/axis.h"
#include "export/html/page.h"

/* A zeroed grid is empty. */
struct cells {
	struct map sums;
	unsigned int shift; /* a cell is 2^shift columns of the axis wide */
};

_Static_assert(CAUSES <= 16 && UM_CAUSES <= 16, "a cause takes four bits of a key");

/* @series may be from series_with_cause(). */
static inline uint64_t cells_key(unsigned int series, uint32_t row, uint32_t cell)
{
	return (uint64_t)(series & 255) << 44 | (uint64_t)row << 20 | cell << 4 | series >> 8;
}

static inline void cells_add_at(struct cells *c, uint64_t key, uint64_t amount)
{
	struct map_slot *slot = c->sums.cap ? map_find(&c->sums, key) : NULL;

	if (!slot || !slot->value) {
		if (amount)
			map_put(&c->sums, key, amount);
	} else if (__builtin_add_overflow(slot->value, amount, &slot->value)) {
		slot->value = UINT64_MAX;
	}
}

static inline void cells_add(struct cells *c, unsigned int series, uint32_t row, uint32_t column,
			     uint64_t amount)
{
	cells_add_at(c, cells_key(series, row, column >> c->shift), amount);
}

/* Makes every cell twice as wide. */
void cells_widen(struct cells *c);

/* Widens the cells until there are at most @limit, or one for each series and row. */
void cells_limit(struct cells *c, size_t limit);

/* Moves each row to the one that @rows has at its number. */
void cells_renumber(struct cells *c, const uint32_t *rows);

/* Adds all the rows of @from to row 0 of @to, whose cells are as wide. */
void cells_flatten_into(struct cells *to, const struct cells *from);

/* Appends the number of cells. Then, for each in order, the step from the last key, and its sum. */
void cells_pack(const struct cells *c, struct buffer *out);

/* Writes {shift, cells}, after widening the cells as far as it takes to fit @max_bytes. */
void cells_put(struct cells *c, struct page *p, const char *key, size_t max_bytes);
void cells_free(struct cells *c);
