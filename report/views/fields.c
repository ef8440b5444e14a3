#include "report/views/fields.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

void fields_begin(struct fields *f)
{
	if (f->as == AS_JSON)
		json_begin_object(&f->json, NULL);
	else
		f->json.needs_comma = false;
}

void fields_end(struct fields *f)
{
	if (f->as == AS_JSON)
		json_end_object(&f->json);
	else
		putc_unlocked('\n', f->json.out);
}

void fields_begin_group(struct fields *f, const char *key)
{
	if (f->as == AS_JSON)
		json_begin_object(&f->json, key);
	f->json.escapes_keys = key;
}

void fields_end_group(struct fields *f)
{
	f->json.escapes_keys = false;
	if (f->as == AS_JSON)
		json_end_object(&f->json);
}

static void put_json(struct json *j, const struct row_field *field)
{
	if (field->type == FIELD_COUNT)
		json_count(j, field->name, field->number);
	else if (field->type == FIELD_SIGNED)
		json_int(j, field->name, (int64_t)field->number);
	else if (field->type == FIELD_REAL)
		json_exact(j, field->name, field->real);
	else if (field->type == FIELD_ADDRESS)
		json_address(j, field->name, field->number);
	else if (field->type == FIELD_FLAG)
		json_bool(j, field->name, field->number);
	else
		json_string(j, field->name, field->text);
}

static bool is_unknown(const struct row_field *field)
{
	return field->type >= FIELD_TEXT ? !field->text
					 : field->type == FIELD_COUNT && field->number == UNKNOWN;
}

static void put_value(FILE *out, const struct row_field *field)
{
	if (field->type >= FIELD_TEXT)
		text_print(out, field->text);
	else if (field->type == FIELD_REAL)
		fprintf(out, "%.15g", field->real);
	else if (field->type == FIELD_SIGNED)
		fprintf(out, "%" PRId64, (int64_t)field->number);
	else
		fprintf(out, field->type == FIELD_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
			field->number);
}

static void put_text(FILE *out, const struct row_field *field)
{
	if (is_unknown(field) || (field->type == FIELD_FLAG && !field->number))
		return;
	putc_unlocked(' ', out);
	text_print(out, field->name);
	if (field->type != FIELD_FLAG) {
		putc_unlocked('=', out);
		put_value(out, field);
	}
}

static void put_csv(struct fields *f, const struct row_field *field)
{
	if (f->json.needs_comma)
		putc_unlocked(',', f->json.out);
	f->json.needs_comma = true;
	if (f->as == AS_HEADING)
		fputs(field->name, f->json.out);
	else if (field->type == FIELD_TEXT && field->text)
		text_print_csv(f->json.out, field->text);
	else if (!is_unknown(field))
		put_value(f->json.out, field);
}

void fields_put(struct fields *f, const struct row_field *fields, size_t count)
{
	for (const struct row_field *field = fields; field < fields + count; field++) {
		if (!(field->present || f->takes_absent) || (field->only && !(field->only & f->as)))
			continue;
		if (f->take)
			f->take(f->context, field);
		else if (f->as == AS_JSON)
			put_json(&f->json, field);
		else if (f->as == AS_TEXT)
			put_text(f->json.out, field);
		else
			put_csv(f, field);
	}
}
