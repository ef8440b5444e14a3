#include "format/schema.h"

#include "base/alloc.h"
#include "format/varint.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

/* The layout that every ARRAY has. */
struct __attribute__((may_alias)) list {
	uint8_t *items;
	size_t len, cap;
};

static void put_pair(struct buffer *out, unsigned int tag, enum wire_type wire, uint64_t value)
{
	uint8_t *at = buffer_reserve(out, 2 * VARINT_MAX_BYTES);

	out->len += varint_put(varint_put(at, tag << 3 | wire), value) - at;
}

static void put_bytes(struct buffer *out, unsigned int tag, const void *data, size_t len)
{
	put_pair(out, tag, WIRE_BYTES, len);
	buffer_append(out, data, len);
}

static void put_list(struct buffer *out, const struct field *f, const struct list *list)
{
	struct buffer item = { 0 };

	for (size_t i = 0; i < list->len; i++) {
		item.len = 0;
		schema_encode(f->item, list->items + i * f->size, &item);
		put_bytes(out, f->tag, item.data, item.len);
	}
	buffer_free(&item);
}

void schema_encode(const struct field *schema, const void *object, struct buffer *out)
{
	for (const struct field *f = schema; f->tag; f++) {
		const void *member = (const uint8_t *)object + f->offset;
		uint64_t number = 0;

		switch (f->type) {
		case FIELD_NUMBER:
			memcpy(&number, member, f->size);
			if (number)
				put_pair(out, f->tag, WIRE_VARINT, number);
			break;
		case FIELD_STRING: {
			const char *text = *(char *const *)member;

			if (text)
				put_bytes(out, f->tag, text, strlen(text));
			break;
		}
		case FIELD_BYTES:
			put_bytes(out, f->tag, member, f->size);
			break;
		case FIELD_LIST:
			put_list(out, f, member);
			break;
		}
	}
}

static bool take_item(const struct field *f, struct list *list, const uint8_t *data, size_t len)
{
	if (list->len == f->max_items)
		return false;
	list->items = array_grow(list->items, list->len, &list->cap, f->size);
	return schema_decode(f->item, list->items + list->len++ * f->size, data, len);
}

/* @data is NULL for a varint; otherwise @value is its length. */
static bool take_field(const struct field *f, void *member, const uint8_t *data, uint64_t value)
{
	if (!data) {
		if (f->type != FIELD_NUMBER)
			return false;
		if (f->size == sizeof(bool))
			value = value != 0;
		memcpy(member, &value, f->size);
		return true;
	}
	switch (f->type) {
	case FIELD_STRING:
		free(*(char **)member);
		*(char **)member = xstrndup((const char *)data, value);
		return true;
	case FIELD_BYTES:
		memcpy(member, data, MIN(value, f->size));
		return true;
	case FIELD_LIST:
		return take_item(f, member, data, value);
	default:
		return false;
	}
}

bool schema_decode(const struct field *schema, void *object, const uint8_t *data, size_t len)
{
	struct input in = input_of(data, len);

	while (in.at < in.end && !in.broken) {
		uint64_t key = input_varint(&in), value = input_varint(&in);
		const uint8_t *bytes = key % 8 == WIRE_BYTES ? input_take(&in, value) : NULL;
		const struct field *f = schema;

		in.broken |= !bytes && key % 8 != WIRE_VARINT;
		while (f->tag && f->tag != key / 8)
			f++;
		if (f->tag && !in.broken)
			in.broken = !take_field(f, (uint8_t *)object + f->offset, bytes, value);
	}
	if (in.broken)
		schema_free(schema, object);
	return !in.broken;
}

static const struct field *find_overflow(const struct field *list, struct input in)
{
	const struct field *found = NULL;

	for (size_t items = 0; in.at < in.end && !in.broken && !found;) {
		uint64_t key = input_varint(&in), value = input_varint(&in);
		const uint8_t *bytes = key % 8 == WIRE_BYTES ? input_take(&in, value) : NULL;

		if (bytes && key / 8 == list->tag)
			found = ++items > list->max_items
					? list
					: schema_find_overflow(list->item, bytes, value);
	}
	return found;
}

const struct field *schema_find_overflow(const struct field *schema, const uint8_t *data,
					 size_t len)
{
	const struct field *found = NULL;

	for (const struct field *f = schema; f->tag && !found; f++)
		found = f->type == FIELD_LIST ? find_overflow(f, input_of(data, len)) : NULL;
	return found;
}

void schema_free(const struct field *schema, void *object)
{
	for (const struct field *f = schema; f->tag; f++) {
		void *member = (uint8_t *)object + f->offset;
		struct list *list = member;

		if (f->type == FIELD_STRING)
			free(*(char **)member);
		if (f->type != FIELD_LIST) {
			memset(member, 0, f->size);
			continue;
		}
		for (size_t i = 0; i < list->len; i++)
			schema_free(f->item, list->items + i * f->size);
		array_free(list);
	}
}
