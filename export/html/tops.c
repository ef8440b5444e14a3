#include "export/html/tops.h"

#define MAX_ROWS 32768
#define SHOWN_ROWS 50
#define SHOWN_ROWS_IN_ALL 1000

static const enum sort_key table_keys[] = { KEY_OBJECT, KEY_SYM,   KEY_MARKER, KEY_PID,	   KEY_TID,
					    KEY_KIND,	KEY_LEVEL, KEY_CAUSE,  KEY_PROGRAM };

#define TABLES ARRAY_LEN(table_keys)

struct tops {
	struct grouping
		tables[TABLES + 1]; /* the last has no keys, so its one group is the total */
};

struct tops *tops_new(void)
{
	struct tops *t = xcalloc(1, sizeof(*t));

	for (size_t i = 0; i < TABLES; i++)
		t->tables[i] = (struct grouping){ { 1, { table_keys[i] } }, MAX_ROWS };
	return t;
}

void tops_free(struct tops *t)
{
	for (size_t i = 0; i <= TABLES; i++)
		grouping_free(&t->tables[i]);
	free(t);
}

void tops_add(struct tops *t, struct key_reader *keys, const struct item *sample, bool lower_bound)
{
	groupings_add(t->tables, TABLES + 1, keys, sample, lower_bound);
}

static void put_unless_zero(struct json *j, const char *key, uint64_t value)
{
	if (value)
		json_count(j, key, value);
}

/* Ends the object that the caller began. @g may be NULL. */
static void put_figures(struct json *j, const struct group *g, bool with_percentiles)
{
	static const struct group nothing;

	g = g ? g : &nothing;
	json_count(j, "samples", g->sums[SUM_SAMPLES]);
	put_unless_zero(j, "period", g->sums[SUM_PERIOD]);
	put_unless_zero(j, "completed", g->in_cycles ? 0 : g->costs.count);
	put_unless_zero(j, "major", g->sums[SUM_MAJOR]);
	put_unless_zero(j, g->in_cycles ? "cycles" : "latency_ns", g->sums[SUM_COST]);
	put_unless_zero(j, "populated_bytes", g->sums[SUM_POPULATED]);
	put_unless_zero(j, "lower_bound", g->lower_bound);
	put_unless_zero(j, "uncertain", g->uncertain);
	put_unless_zero(j, "approximate", g->populated_sources >> POPULATED_APPROXIMATE & 1);
	if (with_percentiles && g->costs.count) {
		json_count(j, "p50", latencies_percentile(&g->costs, 50));
		json_count(j, "p99", latencies_percentile(&g->costs, 99));
	}
	json_end_object(j);
}

static void put_row(struct page *p, enum sort_key key, const struct group *row)
{
	const struct function_key *function = (const struct function_key *)row->values[0];

	json_begin_object(&p->json, NULL);
	if (key == KEY_SYM) {
		page_put_name(p, "name", function->function);
		page_put_name(p, "note", function->dso);
	} else if (sort_keys[key].type == VALUE_TEXT) {
		page_put_name(p, "name", (const char *)row->values[0]);
		page_put_name(p, "note", key == KEY_OBJECT ? row->name : NULL);
	} else {
		page_put_name(p, "name", row->name);
		json_int(&p->json, "id", (int32_t)row->values[0]);
	}
	put_figures(&p->json, row, true);
}

static void put_table(struct page *p, struct grouping *table, size_t limit)
{
	enum sort_key key = table->keys.items[0];
	size_t count = table->groups.len;

	/* A table says nothing if no sample has its key, as with the kinds of a clock's samples. */
	if (!count ||
	    (count == 1 && !table->groups.items[0]->values[0] && sort_keys[key].type == VALUE_TEXT))
		return;
	grouping_trim(table, limit);
	json_begin_object(&p->json, key == KEY_PROGRAM ? "program" : sort_keys[key].name);
	json_count(&p->json, "count", count);
	json_bool(&p->json, "dropped_early", table->overflowed);
	json_begin_array(&p->json, "rows");
	array_for_each (row, &table->groups)
		put_row(p, key, *row);
	json_end_array(&p->json);
	json_begin_object(&p->json, "rest");
	put_figures(&p->json, table->rest, false);
	json_end_object(&p->json);
}

void tops_put(struct tops *t, struct page *p, size_t events)
{
	json_begin_object(&p->json, "total");
	put_figures(&p->json, grouping_find(&t->tables[TABLES], NULL), true);
	json_begin_object(&p->json, "tables");
	for (size_t i = 0; i < TABLES; i++)
		put_table(p, &t->tables[i], MIN(SHOWN_ROWS, SHOWN_ROWS_IN_ALL / TABLES / events));
	json_end_object(&p->json);
}
