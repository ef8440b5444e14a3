#include "export/html/heat.h"

#include "export/html/cells.h"

#define MAX_CELLS 800000
#define MAX_BANDS 8192
#define MAX_BAND_ROWS 4096
#define MAX_REMAINDERS 32
#define SHOWN_BANDS 4096
#define SHOWN_NAME_BYTES 250000
#define SHOWN_BYTES 1100000 /* before base64 */

/* Detail is given up down to these first. They are about what a screen shows without zoom. */
#define FAIR_COLUMNS 1024
#define FAIR_ROWS 512
#define FAIR_BANDS 512
#define FEW 64 /* rows and bands; below this only columns are merged */

#define SMALLEST_ROW_SHIFT 12

/* For ranking bands, so many bytes of migration count as one fault. page/bands.js agrees. */
#define BYTES_PER_FAULT 4096

struct band {
	uint64_t key, serial, weight;
	uint32_t pid;
	const char *program, *label, *site; /* interned, or NULL */
	enum object_kind kind;
	bool is_remainder;    /* of the bands that were dropped; it has one row, and no addresses */
	unsigned int shift;   /* a row is 2^shift bytes */
	ARRAY(uint64_t) rows; /* their addresses, shifted */
	struct map row_index; /* by that, to the row's number plus one */
	struct cells cells;
};

struct heat {
	ARRAY(struct band *) bands;
	struct map index;
	size_t cells, remainders;
	uint64_t serials;
	unsigned int shift; /* of every band's cells */
	bool dropped_early; /* so a band that came back lacks its first samples */
};

struct heat *heat_new(void)
{
	return xcalloc(1, sizeof(struct heat));
}

static void band_free(struct band *b)
{
	array_free(&b->rows);
	map_free(&b->row_index);
	cells_free(&b->cells);
	free(b);
}

void heat_free(struct heat *h)
{
	array_for_each (b, &h->bands)
		band_free(*b);
	array_free(&h->bands);
	map_free(&h->index);
	free(h);
}

static uint32_t row_at(struct band *b, uint64_t shifted)
{
	uint64_t known = map_get(&b->row_index, shifted);

	if (known)
		return known - 1;
	*array_push(&b->rows) = shifted;
	map_put(&b->row_index, shifted, b->rows.len);
	return b->rows.len - 1;
}

/* Makes the rows 2^@by times as tall, and numbers them by address. */
static void merge_rows(struct heat *h, struct band *b, unsigned int by)
{
	size_t count = b->rows.len;
	uint64_t *old = xcalloc(2 * count + 1, sizeof(*old)), *sorted = old + count;
	uint32_t *numbers = xcalloc(count + 1, sizeof(*numbers));

	for (size_t i = 0; i < count; i++)
		old[i] = sorted[i] = b->rows.items[i] >> by;
	qsort(sorted, count, sizeof(*sorted), compare_words);
	array_free(&b->rows);
	map_free(&b->row_index);
	for (size_t i = 0; i < count; i++)
		row_at(b, sorted[i]);
	for (size_t i = 0; i < count; i++)
		numbers[i] = row_at(b, old[i]);
	h->cells -= b->cells.sums.len;
	cells_renumber(&b->cells, numbers);
	h->cells += b->cells.sums.len;
	b->shift += by;
	free(numbers);
	free(old);
}

/* The least that rows must grow, as a shift, for at most @limit to be left. */
static unsigned int shift_to_fit(const struct band *b, size_t limit)
{
	uint64_t *sorted = xmemdup(b->rows.items, b->rows.len * sizeof(*sorted));
	unsigned int by = 0;

	qsort(sorted, b->rows.len, sizeof(*sorted), compare_words);
	for (size_t left = b->rows.len; left > limit && b->shift + by < 63;) {
		by++;
		left = 1;
		for (size_t i = 1; i < b->rows.len; i++)
			left += sorted[i] >> by != sorted[i - 1] >> by;
	}
	free(sorted);
	return by;
}

static void limit_rows(struct heat *h, struct band *b, size_t limit)
{
	if (b->rows.len > limit)
		merge_rows(h, b, shift_to_fit(b, limit));
}

static struct band *add_band(struct heat *h, uint64_t key, const char *program)
{
	struct band *b = xcalloc(1, sizeof(*b));

	*b = (struct band){ .key = key,
			    .serial = h->serials++,
			    .program = program,
			    .kind = OBJECT_MAPPING,
			    .shift = SMALLEST_ROW_SHIFT,
			    .cells.shift = h->shift };
	*array_push(&h->bands) = b;
	map_put_ptr(&h->index, key, b);
	return b;
}

static struct band *remainder_of(struct heat *h, const char *program)
{
	struct band *b = map_get_ptr(&h->index, (uintptr_t)program);

	if (!b && h->remainders >= MAX_REMAINDERS) {
		program = NULL;
		b = map_get_ptr(&h->index, 0);
	}
	if (b)
		return b;
	b = add_band(h, (uintptr_t)program, program);
	b->is_remainder = true;
	row_at(b, 0);
	h->remainders++;
	return b;
}

static int compare_bands(const void *left, const void *right)
{
	const struct band *a = *(struct band *const *)left, *b = *(struct band *const *)right;

	if (a->is_remainder != b->is_remainder)
		return a->is_remainder ? -1 : 1;
	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->serial, b->serial);
}

static void limit_bands(struct heat *h, size_t limit)
{
	size_t kept = h->remainders + limit, count = h->bands.len;
	struct band **dropped;

	array_sort(&h->bands, compare_bands);
	if (count <= kept)
		return;
	dropped = xmemdup(h->bands.items + kept, (count - kept) * sizeof(*dropped));
	h->bands.len = kept;
	for (size_t i = 0; i < count - kept; i++) {
		struct band *b = dropped[i], *remainder = remainder_of(h, b->program);

		h->cells -= b->cells.sums.len + remainder->cells.sums.len;
		cells_flatten_into(&remainder->cells, &b->cells);
		h->cells += remainder->cells.sums.len;
		map_remove(&h->index, b->key);
		band_free(b);
	}
	free(dropped);
}

static void merge_columns(struct heat *h)
{
	h->shift++;
	h->cells = 0;
	array_for_each (b, &h->bands) {
		cells_widen(&(*b)->cells);
		h->cells += (*b)->cells.sums.len;
	}
}

/* Gives up the detail that there is most of. Returns whether that cost any bands. */
static bool coarsen(struct heat *h)
{
	size_t columns = AXIS_COLUMNS >> h->shift, bands = h->bands.len - h->remainders;
	size_t tallest = 0;

	array_for_each (b, &h->bands)
		tallest = MAX(tallest, (*b)->rows.len);
	if (columns <= FAIR_COLUMNS && tallest <= FAIR_ROWS &&
	    bands > (columns > FAIR_COLUMNS / 4 ? FAIR_BANDS : FEW)) {
		limit_bands(h, bands / 2);
		return true;
	}
	if (tallest > FEW && (columns <= FAIR_COLUMNS || 2 * tallest > columns)) {
		array_for_each (b, &h->bands)
			limit_rows(h, *b, tallest * 2 / 3);
	} else {
		merge_columns(h);
	}
	return false;
}

static struct band *band_of(struct heat *h, const struct heat_touch *t)
{
	const struct program *program = t->who->program;
	const struct origin *origin = t->origin;
	uint64_t key = page_mix(page_mix(1, program ? (uintptr_t)program : t->who->pid),
				origin ? (uintptr_t)origin->label : 0);
	struct band *b = map_get_ptr(&h->index, key);

	if (b)
		return b;
	if (h->bands.len >= MAX_BANDS) {
		limit_bands(h, MAX_BANDS / 2);
		h->dropped_early = true;
	}
	b = add_band(h, key, identity_program(t->who));
	b->pid = t->who->pid;
	if (origin) {
		b->label = origin->label;
		b->site = origin->site;
		b->kind = origin->kind;
	}
	return b;
}

static void add_to_row(struct heat *h, struct band *b, const struct heat_touch *t, uint64_t address,
		       uint64_t amount)
{
	size_t before = b->cells.sums.len;

	cells_add(&b->cells, t->series, row_at(b, address >> b->shift), t->column, amount);
	h->cells += b->cells.sums.len - before;
}

static void stay_bounded(struct heat *h, struct band *b)
{
	if (b->rows.len > MAX_BAND_ROWS)
		limit_rows(h, b, MAX_BAND_ROWS * 3 / 4);
	if (h->cells <= MAX_CELLS)
		return;
	while (h->cells > MAX_CELLS * 3 / 4)
		h->dropped_early |= coarsen(h);
}

void heat_add(struct heat *h, const struct heat_touch *touch, uint64_t weight)
{
	struct band *b = band_of(h, touch);

	b->weight += weight;
	add_to_row(h, b, touch, touch->address, weight);
	stay_bounded(h, b);
}

void heat_add_range(struct heat *h, const struct heat_touch *touch, uint64_t bytes)
{
	uint64_t at = touch->address, left = MIN(bytes, UINT64_MAX - at);
	struct band *b;

	if (!left)
		return;
	b = band_of(h, touch);
	b->weight += left / BYTES_PER_FAULT + 1;
	while (left >> b->shift > MAX_BAND_ROWS / 2)
		merge_rows(h, b, 1);
	while (left) {
		uint64_t row_bytes = 1ULL << b->shift, part = MIN(left, row_bytes - at % row_bytes);

		add_to_row(h, b, touch, at, part);
		at += part;
		left -= part;
	}
	stay_bounded(h, b);
}

static void pack_names(struct page *p, const struct band *b, struct buffer *out)
{
	page_pack(out, page_name(p, b->program));
	page_pack(out, page_name(p, b->label));
	page_pack(out, page_name(p, b->site));
	page_pack(out, page_name(p, object_kind_names[b->kind]));
}

/* Keeps the largest bands whose names fit. */
static void limit_names(struct heat *h, struct page *p)
{
	size_t before = p->name_bytes, kept = 0;
	struct buffer unused = { 0 };

	limit_bands(h, SHOWN_BANDS);
	array_sort(&h->bands, compare_bands);
	while (kept < h->bands.len && p->name_bytes - before < SHOWN_NAME_BYTES)
		pack_names(p, h->bands.items[kept++], &unused);
	limit_bands(h, kept - h->remainders);
	buffer_free(&unused);
}

static void pack_band(struct heat *h, struct page *p, struct band *b, struct buffer *out)
{
	uint64_t last = 0;

	merge_rows(h, b, 0);
	pack_names(p, b, out);
	page_pack(out, b->is_remainder);
	page_pack(out, b->pid);
	page_pack(out, b->shift);
	page_pack(out, b->rows.len);
	array_for_each (row, &b->rows) {
		page_pack(out, *row - last);
		last = *row;
	}
	cells_pack(&b->cells, out);
}

void heat_put(struct heat *h, struct page *p)
{
	struct buffer packed = { 0 };

	limit_names(h, p);
	for (;;) {
		size_t goal;

		packed.len = 0;
		array_for_each (b, &h->bands)
			pack_band(h, p, *b, &packed);
		if (packed.len <= SHOWN_BYTES)
			break;
		for (goal = h->cells * SHOWN_BYTES / packed.len; h->cells > goal;)
			coarsen(h);
	}
	json_begin_object(&p->json, "heat");
	json_count(&p->json, "shift", h->shift);
	json_bool(&p->json, "dropped_early", h->dropped_early);
	page_put_bytes(p, "bands", &packed);
	json_end_object(&p->json);
	buffer_free(&packed);
}
