/* The row writer. The same calls write a row as JSON, CSV or text, or hand it to an exporter. */
#pragma once

#include "base/json.h"

enum output {
	AS_TEXT = 1, /* " key=value", without the values that are unknown or false */
	AS_JSON = 2,
	AS_CSV = 4,
	AS_HEADING = 8, /* the names of the columns of CSV */
	AS_SQLITE = 16, /* this and the next go to fields.take */
	AS_PERFETTO = 32,
	AS_SCRIPT = AS_TEXT | AS_JSON,
};

enum row_field_type {
	FIELD_COUNT, /* UNKNOWN is null */
	FIELD_SIGNED,
	FIELD_REAL,
	FIELD_ADDRESS,
	FIELD_FLAG,
	FIELD_TEXT, /* NULL is null */
	FIELD_WORD, /* text that umrec chose, which CSV does not quote */
};

struct row_field {
	const char *name;
	enum row_field_type type;
	bool present; /* an absent field is left out altogether, even from JSON */
	union {
		uint64_t number;
		const char *text;
		double real;
	};
	unsigned int only; /* the outputs that have the field, as enum output; 0 means all */
};

/* The rows of a table. A value is evaluated only if @present; row_field.only may follow it. */
#define FIELD_IF(type, member, present, name, value, ...)                                          \
	((struct row_field){ name, type, present, .member = (present) ? (value) : 0, __VA_ARGS__ })
#define COUNT_IF(...) FIELD_IF(FIELD_COUNT, number, __VA_ARGS__)
#define SIGNED_IF(...) FIELD_IF(FIELD_SIGNED, number, __VA_ARGS__)
#define ADDRESS_IF(...) FIELD_IF(FIELD_ADDRESS, number, __VA_ARGS__)
#define FLAG_IF(...) FIELD_IF(FIELD_FLAG, number, __VA_ARGS__)
#define TEXT_IF(...) FIELD_IF(FIELD_TEXT, text, __VA_ARGS__)

/* Set json.out, or else @take and @context. */
struct fields {
	enum output as;
	struct json json; /* its stream serves for text and CSV too */
	void (*take)(void *context, const struct row_field *field);
	void *context;
	bool takes_absent; /* absent fields are written too, as a schema needs them */
};

/* In JSON a row is an object, and elsewhere a line. */
void fields_begin(struct fields *f);
void fields_end(struct fields *f);

/* A group is a nested object in JSON alone. If it has a @key, the keys within may be any text. */
void fields_begin_group(struct fields *f, const char *key);
void fields_end_group(struct fields *f);

/* Writes those of @count fields that are present, and that the output has. */
void fields_put(struct fields *f, const struct row_field *fields, size_t count);

/* Each of these writes one field. */
#define field_put(f, key, type, ...)                                                               \
	fields_put(f, &(struct row_field){ key, type, true, __VA_ARGS__ }, 1)
#define field_count(f, key, value) field_put(f, key, FIELD_COUNT, .number = (value))
#define field_signed(f, key, value) field_put(f, key, FIELD_SIGNED, .number = (value))
#define field_real(f, key, value) field_put(f, key, FIELD_REAL, .real = (value))
#define field_address(f, key, value) field_put(f, key, FIELD_ADDRESS, .number = (value))
#define field_flag(f, key, value) field_put(f, key, FIELD_FLAG, .number = (value))
#define field_string(f, key, value) field_put(f, key, FIELD_TEXT, .text = (value))
