#include "export/html/tops.h"

#include "report/group/latencies.h"

#define MAX_ROWS 32768
#define SHOWN_ROWS 50
#define SHOWN_ROWS_IN_ALL 1000

static const enum sort_key table_keys[] = { KEY_OBJECT, KEY_SYM,  KEY_MARKER, KEY_PID,
					    KEY_TID,	KEY_KIND, KEY_LEVEL };

#define TABLES ARRAY_LEN(table_keys)

struct sums {
	uint64_t samples, period, completed, major, latency_ns, cycles, populated_bytes;
	bool lower_bound, uncertain, approximate;
};

struct top_row {
	uint64_t value, serial;
	const char *note; /* a process's or thread's name, or an object's site */
	struct sums sums;
	struct latencies latencies; /* in ns for faults, else in cycles */
	double share;		    /* by whichever figure gives it most */
};

struct top_table {
	ARRAY(struct top_row *) rows;
	struct map index;
	struct top_row *last;
	struct sums rest;
	bool dropped_early; /* so a row that came back lacks its first samples */
};

struct tops {
	struct top_row total;
	struct top_table tables[TABLES];
};

struct tops *tops_new(void)
{
	return xcalloc(1, sizeof(struct tops));
}

static void row_free(struct top_row *row)
{
	latencies_free(&row->latencies);
	free(row);
}

void tops_free(struct tops *t)
{
	for (struct top_table *table = t->tables; table < t->tables + TABLES; table++) {
		array_for_each (row, &table->rows)
			row_free(*row);
		array_free(&table->rows);
		map_free(&table->index);
	}
	latencies_free(&t->total.latencies);
	free(t);
}

static void add_sums(struct sums *to, const struct sums *more)
{
	to->samples += more->samples;
	to->period += more->period;
	to->completed += more->completed;
	to->major += more->major;
	to->latency_ns += more->latency_ns;
	to->cycles += more->cycles;
	to->populated_bytes += more->populated_bytes;
	to->lower_bound |= more->lower_bound;
	to->uncertain |= more->uncertain;
	to->approximate |= more->approximate;
}

static int compare_rows(const void *left, const void *right)
{
	const struct top_row *a = *(struct top_row *const *)left,
			     *b = *(struct top_row *const *)right;

	return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->serial, b->serial);
}

static double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* The page sorts by any column, so a row with few faults that took long must stay too. */
static void limit_rows(struct top_table *table, const struct sums *all, size_t limit)
{
	array_for_each (each, &table->rows) {
		const struct sums *s = &(*each)->sums;
		double cost = share_of(s->latency_ns + s->cycles, all->latency_ns + all->cycles);
		double size = MAX(share_of(s->populated_bytes, all->populated_bytes),
				  share_of(s->period, all->period));

		(*each)->share = MAX(share_of(s->samples, all->samples), MAX(cost, size));
	}
	array_sort(&table->rows, compare_rows);
	while (table->rows.len > limit) {
		struct top_row *row = table->rows.items[--table->rows.len];

		add_sums(&table->rest, &row->sums);
		map_remove(&table->index, row->value);
		row_free(row);
	}
	table->last = NULL;
}

static struct top_row *row_of(struct top_table *table, const struct sums *all, uint64_t value)
{
	struct top_row *row = table->last;

	if (row && row->value == value)
		return row;
	row = (struct top_row *)map_get(&table->index, value);
	if (!row) {
		if (table->rows.len >= MAX_ROWS) {
			limit_rows(table, all, MAX_ROWS / 2);
			table->dropped_early = true;
		}
		*array_push(&table->rows) = row = xcalloc(1, sizeof(*row));
		*row = (struct top_row){ .value = value, .serial = all->samples };
		map_put(&table->index, value, (uintptr_t)row);
	}
	return table->last = row;
}

static void add_to_row(struct top_row *row, const struct sums *one)
{
	add_sums(&row->sums, one);
	if (one->completed || one->cycles)
		latencies_add(&row->latencies, one->completed ? one->latency_ns : one->cycles);
}

static const char *note_of(enum sort_key key, const struct identity *who, const struct item *sample)
{
	if (key == KEY_PID)
		return who->program ? who->program->name : who->comm;
	if (key == KEY_OBJECT)
		return sample->object.origin ? sample->object.origin->site : NULL;
	return key == KEY_TID ? who->comm : NULL;
}

void tops_add(struct tops *t, struct key_reader *keys, const struct item *sample, bool lower_bound)
{
	struct sums one = {
		.samples = 1,
		.period = sample->sample.period,
		.completed = sample->completion.known,
		.major = sample->completion.major,
		.latency_ns = sample->completion.latency_ns,
		.cycles = sample->sample.weight,
		.populated_bytes = sample->populated.bytes,
		.lower_bound = lower_bound,
		.uncertain = sample->uncertain,
		.approximate = sample->populated.source == POPULATED_APPROXIMATE,
	};

	add_to_row(&t->total, &one);
	for (size_t i = 0; i < TABLES; i++) {
		enum sort_key key = table_keys[i];
		struct top_row *row =
			row_of(&t->tables[i], &t->total.sums, key_value(keys, key, sample));
		const char *note = note_of(key, &keys->resolver.who, sample);

		add_to_row(row, &one);
		row->note = note ? note : row->note;
	}
}

static void put_unless_zero(struct json *j, const char *key, uint64_t value)
{
	if (value)
		json_count(j, key, value);
}

static void put_sums(struct json *j, const struct sums *s)
{
	json_count(j, "samples", s->samples);
	put_unless_zero(j, "period", s->period);
	put_unless_zero(j, "completed", s->completed);
	put_unless_zero(j, "major", s->major);
	put_unless_zero(j, "latency_ns", s->latency_ns);
	put_unless_zero(j, "cycles", s->cycles);
	put_unless_zero(j, "populated_bytes", s->populated_bytes);
	put_unless_zero(j, "lower_bound", s->lower_bound);
	put_unless_zero(j, "uncertain", s->uncertain);
	put_unless_zero(j, "approximate", s->approximate);
}

static void put_figures(struct json *j, const struct top_row *row)
{
	put_sums(j, &row->sums);
	if (!row->latencies.count)
		return;
	json_count(j, "p50", latencies_percentile(&row->latencies, 50));
	json_count(j, "p99", latencies_percentile(&row->latencies, 99));
}

static void put_row(struct page *p, enum sort_key key, const struct top_row *row)
{
	const struct function_key *function = (const struct function_key *)row->value;

	json_begin_object(&p->json, NULL);
	if (key == KEY_SYM && function) {
		page_put_name(p, "name", function->function);
		page_put_name(p, "note", function->dso);
	} else if (key_is_string(key)) {
		page_put_name(p, "name", (const char *)row->value);
		page_put_name(p, "note", row->note);
	} else {
		page_put_name(p, "name", row->note);
		json_int(&p->json, "id", (int32_t)row->value);
	}
	put_figures(&p->json, row);
	json_end_object(&p->json);
}

static void put_table(struct tops *t, struct page *p, size_t which, size_t limit)
{
	struct top_table *table = &t->tables[which];
	size_t count = table->rows.len;

	/* Such as the kinds of fault, for an event that is no fault. */
	if (!count ||
	    (count == 1 && !table->rows.items[0]->value && key_is_string(table_keys[which])))
		return;
	limit_rows(table, &t->total.sums, limit);
	json_begin_object(&p->json, sort_key_names[table_keys[which]]);
	json_count(&p->json, "count", count);
	json_bool(&p->json, "dropped_early", table->dropped_early);
	json_begin_array(&p->json, "rows");
	array_for_each (row, &table->rows)
		put_row(p, table_keys[which], *row);
	json_end_array(&p->json);
	json_begin_object(&p->json, "rest");
	put_sums(&p->json, &table->rest);
	json_end_object(&p->json);
	json_end_object(&p->json);
}

void tops_put(struct tops *t, struct page *p, size_t events)
{
	json_begin_object(&p->json, "total");
	put_figures(&p->json, &t->total);
	json_end_object(&p->json);
	json_begin_object(&p->json, "tables");
	for (size_t i = 0; i < TABLES; i++)
		put_table(t, p, i, MIN(SHOWN_ROWS, SHOWN_ROWS_IN_ALL / TABLES / events));
	json_end_object(&p->json);
}
