#include "report/views/um/usage.h"

struct um_row *um_rows_find_or_add(struct um_rows *rows, const void *key)
{
	struct um_row *row = map_find_or_add(&rows->index, (uintptr_t)key, sizeof(*row));

	if (!row->order) {
		*array_push(rows) = row;
		row->order = rows->len;
	}
	return row;
}

struct um_sizes um_figures_sizes(const struct um_figures *f)
{
	struct um_sizes sum = { 0 };

	for (const struct um_sizes *s = f->sizes; s < f->sizes + SIZE_SOURCES; s++) {
		sum.faults += s->faults;
		sum.demanded_bytes += s->demanded_bytes;
		sum.extra_bytes += s->extra_bytes;
		sum.first_touch_bytes += s->first_touch_bytes;
	}
	return sum;
}

uint64_t um_figures_migrated(const struct um_figures *f, enum um_direction direction)
{
	uint64_t bytes = 0;

	for (int cause = 0; cause < UM_CAUSES; cause++)
		bytes += f->migrated_bytes[direction][cause];
	return bytes;
}

void um_usage_free(struct um_usage *u)
{
	for (int table = 0; table < UM_TABLES; table++) {
		map_free_values(&u->tables[table].index);
		array_free(&u->tables[table]);
	}
	bounces_free(&u->bounces);
	intern_free(&u->pool);
	names_free(&u->notes);
	title_free(&u->title);
}
