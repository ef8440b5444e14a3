#include "report/views/diff_print.h"

#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "report/views/fields.h"

#define SCHEMA_VERSION 1
#define ROWS_IN_TEXT 20

static const char *const side_names[SIDES] = { "before", "after" };

/* Returns the text of a value, which may be in @room, or NULL. */
static const char *name_of(enum sort_key key, uint64_t value, struct figure *room)
{
	enum key_type type = sort_keys[key].type;

	if (!value || type == VALUE_TEXT)
		return (const char *)value;
	if (type == VALUE_FUNCTION)
		return ((const struct function_key *)value)->function;
	snprintf(room->text, sizeof(room->text), type == VALUE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
		 value - 1);
	return room->text;
}

static void add_amounts(struct table *t, const struct diff *d, const struct diff_row *row)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		table_cell(t, "%s%s", row->lower_bounds[side] ? ">= " : "",
			   d->format(row->amounts[side]).text);
	table_cell(t, "%s", diff_format_change(d, row->amounts).text);
	table_cell(t, "%s", diff_format_percent(row->amounts[BEFORE], row->amounts[AFTER]).text);
}

static void add_key(struct table *t, enum sort_key key, uint64_t value, const char *dso)
{
	struct figure room;
	const char *name = name_of(key, value, &room);

	if (key == KEY_SYM)
		table_cell(t, "%s (%s)", name ? name : "[unknown]", dso ? dso : "no mapping");
	else
		table_cell(t, "%s", name ? name : key == KEY_MARKER ? "[no marker]" : "[unknown]");
}

static void print_totals(FILE *out, const struct diff *d)
{
	struct table t = { .align = "lrlll" };

	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct query *q = &d->sides[side];

		table_cells(&t, side_names[side]);
		table_cell(&t, "%s", d->format(d->totals[side]).text);
		table_cell(&t, "%s",
			   d->measure == SUM_COST || d->format != format_count || !d->event ||
					   q->only_faults
				   ? d->noun
				   : d->event);
		table_cell(&t, "%s: %s, %s", d->paths[side], q->title.text,
			   format_duration(q->title.elapsed_ns).text);
		table_cell(
			&t, "%s%s%s",
			q->lost_samples
				? format_percent(q->lost_samples, q->samples + q->lost_samples).text
				: "",
			q->lost_samples ? " lost  " : "", q->complete ? "" : "INCOMPLETE");
	}
	table_cells(&t, "change");
	table_cell(&t, "%s", diff_format_change(d, d->totals).text);
	table_cell(&t, "%s", diff_format_percent(d->totals[BEFORE], d->totals[AFTER]).text);
	table_print(&t, out);
}

void diff_print_text(FILE *out, const struct diff *d, size_t top)
{
	size_t shown = MIN(d->rows.len, top ? top : ROWS_IN_TEXT);
	char align[KEY_COUNT + 5] = "rrrr";
	struct table t = { .align = align };
	struct diff_row rest = { 0 };

	print_totals(out, d);
	memset(align + strlen(align), 'l', d->keys.len);
	table_cells(&t, "before\tafter\tchange\t% of before");
	for (size_t i = 0; i < d->keys.len; i++)
		table_cells(&t, sort_keys[d->keys.items[i]].name);
	for (size_t at = 0; at < d->rows.len; at++) {
		const struct diff_row *row = d->rows.items[at];

		if (at >= shown) {
			rest.amounts[BEFORE] += row->amounts[BEFORE];
			rest.amounts[AFTER] += row->amounts[AFTER];
			continue;
		}
		add_amounts(&t, d, row);
		for (size_t i = 0; i < d->keys.len; i++)
			add_key(&t, d->keys.items[i], row->values[i], row->dso);
	}
	if (shown < d->rows.len) {
		add_amounts(&t, d, &rest);
		table_cell(&t, "%s more", format_count(d->rows.len - shown).text);
	}
	putc('\n', out);
	table_print(&t, out);
	array_for_each (note, &d->notes) {
		putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
}

static void put_row(struct fields *f, const struct diff *d, const struct diff_row *row)
{
	const struct key_list *keys = &d->keys;
	const char *comm = NULL;

	fields_begin(f);
	for (size_t i = 0; i < keys->len; i++) {
		enum sort_key key = keys->items[i];

		if (sort_keys[key].type == VALUE_NUMBER)
			field_count(f, sort_keys[key].name, row->values[i] - 1);
		else
			field_string(f, sort_keys[key].name,
				     name_of(key, row->values[i], &(struct figure){ "" }));
		if (key == KEY_SYM && !key_list_has(keys, KEY_DSO))
			field_string(f, "dso", row->dso);
		if (key == KEY_THREAD || (key == KEY_PROGRAM && !comm))
			comm = (const char *)row->values[i];
	}
	if ((key_list_has(keys, KEY_PROGRAM) || key_list_has(keys, KEY_THREAD)) &&
	    !key_list_has(keys, KEY_COMM))
		field_string(f, "comm", comm);
	for (enum side side = BEFORE; side < SIDES; side++)
		field_count(f, side_names[side], row->amounts[side]);
	field_signed(f, "change", diff_change(row->amounts));
	field_flag(f, "lower_bound", row->lower_bounds[BEFORE] || row->lower_bounds[AFTER]);
	fields_end(f);
}

static void put_rows(struct fields *f, const struct diff *d, size_t top)
{
	for (size_t i = 0; i < d->rows.len && (!top || i < top); i++)
		put_row(f, d, d->rows.items[i]);
}

void diff_print_csv(FILE *out, const struct diff *d, size_t top)
{
	static const uint64_t no_values[KEY_COUNT];

	put_row(&(struct fields){ AS_HEADING, { out } }, d, &(struct diff_row){ no_values });
	put_rows(&(struct fields){ AS_CSV, { out } }, d, top);
}

void diff_print_json(FILE *out, const struct diff *d, size_t top)
{
	struct fields f = { AS_JSON, { out } };
	struct json *j = &f.json;

	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", d->sides[BEFORE].complete && d->sides[AFTER].complete);
	json_string(j, "event", d->event);
	json_string(j, "unit", d->format == format_duration ? "ns" : d->noun);
	for (enum side side = BEFORE; side < SIDES; side++)
		json_count(j, side_names[side], d->totals[side]);
	json_int(j, "change", diff_change(d->totals));
	json_begin_object(j, "lost_samples");
	for (enum side side = BEFORE; side < SIDES; side++)
		json_count(j, side_names[side], d->sides[side].lost_samples);
	json_end_object(j);
	json_begin_array(j, "rows");
	put_rows(&f, d, top);
	json_end_array(j);
	json_begin_array(j, "notes");
	array_for_each (note, &d->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
}
