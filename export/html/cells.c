#include "export/html/cells.h"

static void add_all(struct cells *to, const struct cells *from, const uint32_t *rows, bool flattens)
{
	map_for_each (slot, &from->sums) {
		uint32_t row = slot->key >> 20 & 0xffffff;

		row = flattens ? 0 : rows ? rows[row] : row;
		cells_add(to, series_with_cause(slot->key >> 44, slot->key & 15), row,
			  (slot->key >> 4 & UINT16_MAX) << from->shift, slot->value);
	}
}

/*
 * The table starts at its old size. Keys taken in the order of one table and put in a smaller one
 * would all land at its start, and make the search quadratic.
 */
static void rebuild(struct cells *c, unsigned int shift, const uint32_t *rows)
{
	struct cells old = *c;

	*c = (struct cells){ .shift = shift };
	while (c->sums.cap < old.sums.len * 2)
		c->sums.cap = MAX(c->sums.cap * 2, 16);
	c->sums.slots = c->sums.cap ? xcalloc(c->sums.cap, sizeof(*c->sums.slots)) : NULL;
	add_all(c, &old, rows, false);
	cells_free(&old);
}

void cells_widen(struct cells *c)
{
	rebuild(c, c->shift + 1, NULL);
}

static bool can_widen(const struct cells *c)
{
	return AXIS_COLUMNS >> c->shift > 1;
}

void cells_limit(struct cells *c, size_t limit)
{
	while (c->sums.len > limit && can_widen(c))
		cells_widen(c);
}

void cells_renumber(struct cells *c, const uint32_t *rows)
{
	rebuild(c, c->shift, rows);
}

void cells_flatten_into(struct cells *to, const struct cells *from)
{
	add_all(to, from, NULL, true);
}

void cells_pack(const struct cells *c, struct buffer *out)
{
	ARRAY(struct map_slot) sorted = { 0 };
	uint64_t last = 0;

	map_for_each (slot, &c->sums)
		*array_push(&sorted) = *slot;
	array_sort(&sorted, compare_words);
	page_pack(out, sorted.len);
	array_for_each (slot, &sorted) {
		page_pack(out, slot->key - last);
		page_pack(out, slot->value);
		last = slot->key;
	}
	array_free(&sorted);
}

void cells_put(struct cells *c, struct page *p, const char *key, size_t max_bytes)
{
	struct buffer packed = { 0 };

	cells_pack(c, &packed);
	while (packed.len / 3 * 4 > max_bytes && can_widen(c)) {
		cells_widen(c);
		packed.len = 0;
		cells_pack(c, &packed);
	}
	json_begin_object(&p->json, key);
	json_count(&p->json, "shift", c->shift);
	page_put_bytes(p, "cells", &packed);
	json_end_object(&p->json);
	buffer_free(&packed);
}

void cells_free(struct cells *c)
{
	map_free(&c->sums);
}
