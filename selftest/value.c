/* json-c stays within this file, because some of its names are also those of base/json.h. */
#include "selftest/value.h"

#include <json-c/json.h>

#include "base/alloc.h"
#include "base/units.h"

static struct json_object *parse_lines(const char *text)
{
	struct json_object *list = json_object_new_array();

	while (list && *(text += strspn(text, "\n"))) {
		char *line = xstrndup(text, strcspn(text, "\n"));
		struct json_object *item = json_tokener_parse(line);

		if (!item || json_object_array_add(list, item)) {
			json_object_put(list);
			list = NULL;
		}
		text += strlen(line);
		free(line);
	}
	return list;
}

struct value *value_parse(const char *text, bool has_lines)
{
	return (struct value *)(has_lines ? parse_lines(text) : json_tokener_parse(text));
}

void value_free(struct value *v)
{
	json_object_put((struct json_object *)v);
}

static struct json_object *member(const struct value *v, const char *key)
{
	struct json_object *found = NULL;

	json_object_object_get_ex((const struct json_object *)v, key, &found);
	return found;
}

const struct value *value_get(const struct value *v, const char *key)
{
	return (const struct value *)member(v, key);
}

const struct value *value_at(const struct value *list, size_t index)
{
	const struct json_object *array = (const struct json_object *)list;

	if (!json_object_is_type(array, json_type_array))
		return NULL;
	return (const struct value *)json_object_array_get_idx(array, index);
}

const struct value *value_find(const struct value *list, const char *key, const char *text)
{
	value_for_each (item, list) {
		if (value_is(item, key, text))
			return item;
	}
	return NULL;
}

uint64_t value_number(const struct value *v, const char *key)
{
	struct json_object *found = member(v, key);
	uint64_t address;

	if (json_object_is_type(found, json_type_int) ||
	    json_object_is_type(found, json_type_boolean))
		return json_object_get_int64(found);
	return parse_u64(value_text(v, key), &address) ? address : UNKNOWN;
}

const char *value_text(const struct value *v, const char *key)
{
	struct json_object *found = member(v, key);

	return json_object_is_type(found, json_type_string) ? json_object_get_string(found) : "";
}

bool value_is(const struct value *v, const char *key, const char *text)
{
	return !strcmp(value_text(v, key), text);
}

bool value_starts(const struct value *v, const char *key, const char *start)
{
	return !strncmp(value_text(v, key), start, strlen(start));
}
