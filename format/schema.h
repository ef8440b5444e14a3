/*
 * Structs to and from tagged fields, in the wire format of Protocol Buffers. Unknown tags are
 * skipped and absent fields are zero, so fields can be added without a new format version.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

enum field_type {
	FIELD_NUMBER, /* an unsigned integer, enum or bool of 1, 4 or 8 bytes */
	FIELD_STRING, /* a char * that the struct owns */
	FIELD_BYTES,  /* a fixed-size member; a longer value is cut, a shorter one padded */
	FIELD_LIST,   /* an ARRAY of structs */
};

/* A schema is an array of these that ends with tag 0. */
struct field {
	unsigned int tag;
	enum field_type type;
	size_t offset;
	size_t size; /* of the member, or of one item of a list */
	const struct field *item;
	size_t max_items;
	const char *name; /* of a list */
};

/* clang-format off */
#define FIELD(tag, kind, type, member) \
	{ tag, FIELD_##kind, offsetof(type, member), sizeof(((type *)0)->member), NULL, 0 }
#define FIELD_ITEMS(tag, type, member, item, max_items) \
	{ tag, FIELD_LIST, offsetof(type, member), sizeof(*((type *)0)->member.items), item, \
	  max_items, #member }
/* clang-format on */

void schema_encode(const struct field *schema, const void *object, struct buffer *out);

/* Fills a zeroed @object. On malformed input it returns false and leaves @object zeroed. */
bool schema_decode(const struct field *schema, void *object, const uint8_t *data, size_t len);

/* If @data fails to decode because a list has too many items, returns that list; else NULL. */
const struct field *schema_find_overflow(const struct field *schema, const uint8_t *data,
					 size_t len);

/* Frees the strings and lists of @object, and zeroes its fields. */
void schema_free(const struct field *schema, void *object);
