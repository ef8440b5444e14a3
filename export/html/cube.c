#include "export/html/cube.h"

#define PAGE_BYTES 4096

int cube_find_dim(const struct cube *c, enum dimension dim)
{
	for (size_t i = 0; i < c->dim_count; i++) {
		if (c->dims[i] == dim)
			return (int)i;
	}
	return -1;
}

/* Returns the slot that has the cell with @values, or the empty one where it belongs. */
static uint32_t *slot_of(const struct cube *c, const uint32_t values[CUBE_MAX_DIMS])
{
	size_t bytes = CUBE_MAX_DIMS * sizeof(*values), mask = c->slot_count - 1;
	size_t at = XXH3_64bits(values, bytes) & mask;

	while (c->slots[at] && memcmp(c->cells.items[c->slots[at] - 1].values, values, bytes) != 0)
		at = (at + 1) & mask;
	return &c->slots[at];
}

static void add_cell(struct cube_cell *to, const struct cube_cell *more)
{
	for (int i = 0; i < MEASURES; i++)
		to->sums[i] += more->sums[i];
	to->doubts |= more->doubts;
}

void cube_settle(struct cube *c)
{
	size_t len = 0;

	free(c->slots);
	for (c->slot_count = 64; c->slot_count <= 2 * c->cells.len;)
		c->slot_count *= 2;
	c->slots = xcalloc(c->slot_count, sizeof(*c->slots));
	array_for_each (cell, &c->cells) {
		uint32_t *slot = slot_of(c, cell->values);

		if (*slot) {
			add_cell(&c->cells.items[*slot - 1], cell);
		} else {
			c->cells.items[len] = *cell;
			*slot = ++len;
		}
	}
	c->cells.len = len;
}

void cube_add(struct cube *c, const uint32_t *values, const uint64_t *sums, uint32_t doubts)
{
	struct cube_cell cell = { .doubts = doubts };
	uint32_t *slot;

	for (size_t i = 0; i < c->dim_count; i++)
		cell.values[i] = values[c->dims[i]];
	memcpy(cell.sums, sums, sizeof(cell.sums));
	if (c->last < c->cells.len &&
	    !memcmp(c->cells.items[c->last].values, cell.values, sizeof(cell.values))) {
		add_cell(&c->cells.items[c->last], &cell);
		return;
	}
	if (2 * c->cells.len >= c->slot_count)
		cube_settle(c);
	slot = slot_of(c, cell.values);
	if (*slot) {
		add_cell(&c->cells.items[*slot - 1], &cell);
	} else {
		*array_push(&c->cells) = cell;
		*slot = c->cells.len;
	}
	c->last = *slot - 1;
}

void cube_add_all(struct cube *c, const struct cube *wide)
{
	uint32_t values[DIMS] = { 0 };

	array_for_each (cell, &wide->cells) {
		for (size_t i = 0; i < wide->dim_count; i++)
			values[wide->dims[i]] = cell->values[i];
		cube_add(c, values, cell->sums, cell->doubts);
	}
}

static size_t first_difference(const uint32_t *a, const uint32_t *b, size_t len)
{
	size_t at = 0;

	while (at < len - 1 && a[at] == b[at])
		at++;
	return at;
}

static int compare_cells(const void *left, const void *right)
{
	const uint32_t *a = (*(struct cube_cell *const *)left)->values,
		       *b = (*(struct cube_cell *const *)right)->values;
	size_t at = first_difference(a, b, CUBE_MAX_DIMS);

	return COMPARE(a[at], b[at]);
}

/* Most cells differ from the one before only in the last dimension, which then takes one number. */
static void pack_values(const uint32_t *values, const uint32_t *before, size_t len,
			struct buffer *out)
{
	size_t at = first_difference(values, before, len);
	uint64_t step = values[at] - before[at];

	page_pack(out, at == len - 1 ? 2 * step + 1 : 2 * (step * CUBE_MAX_DIMS + at));
	while (++at < len)
		page_pack(out, values[at]);
}

/* Two bits beside the samples say whether the period and the rare figures follow. */
static void pack_sums(const struct cube_cell *cell, const uint64_t *any, struct buffer *out)
{
	const uint64_t *sums = cell->sums, bytes = sums[SUM_POPULATED];
	bool has_period = sums[SUM_PERIOD] != sums[SUM_SAMPLES];
	bool has_rare = sums[SUM_MAJOR] || cell->doubts || bytes % PAGE_BYTES;

	page_pack(out, sums[SUM_SAMPLES] << 2 | has_period << 1 | has_rare);
	if (has_period)
		page_pack(out, sums[SUM_PERIOD]);
	if (any[SUM_COST])
		page_pack(out, sums[SUM_COST]);
	if (any[SUM_POPULATED])
		page_pack(out, bytes / PAGE_BYTES);
	if (has_rare)
		page_pack(out,
			  (sums[SUM_MAJOR] << 3 | cell->doubts) << 1 | (bytes % PAGE_BYTES > 0));
	if (bytes % PAGE_BYTES)
		page_pack(out, bytes % PAGE_BYTES);
}

void cube_pack(const struct cube *c, struct buffer *out)
{
	static const uint32_t zeros[CUBE_MAX_DIMS];
	ARRAY(const struct cube_cell *) sorted = { 0 };
	const uint32_t *before = zeros;
	uint64_t any[MEASURES] = { 0 };

	array_for_each (cell, &c->cells) {
		*array_push(&sorted) = cell;
		for (int i = 0; i < MEASURES; i++)
			any[i] |= cell->sums[i];
	}
	array_sort(&sorted, compare_cells);
	page_pack(out, sorted.len);
	page_pack(out, any[SUM_COST] != 0);
	page_pack(out, any[SUM_POPULATED] != 0);
	page_pack(out, c->dim_count);
	for (size_t i = 0; i < c->dim_count; i++)
		page_pack(out, c->dims[i]);
	array_for_each (cell, &sorted) {
		pack_values((*cell)->values, before, c->dim_count, out);
		pack_sums(*cell, any, out);
		before = (*cell)->values;
	}
	array_free(&sorted);
}

void cube_free(struct cube *c)
{
	array_free(&c->cells);
	free(c->slots);
}
