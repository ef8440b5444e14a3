/* Parsed JSON, as umrec's commands print it. Every function takes NULL for a missing value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct value;

/* Returns the one value in @text, or with @has_lines a list of those on its lines; or NULL. */
struct value *value_parse(const char *text, bool has_lines);
void value_free(struct value *v);

/* These borrow from @v. They return NULL if there is no such member or item. */
const struct value *value_get(const struct value *v, const char *key);
const struct value *value_at(const struct value *list, size_t index);

/* Returns the first item of @list whose member @key is @text, or NULL. */
const struct value *value_find(const struct value *list, const char *key, const char *text);

/* Returns a number, a boolean or an address such as "0x10"; or UNKNOWN if @key is none. */
uint64_t value_number(const struct value *v, const char *key);

/* Returns a string, or "" if @key is none. */
const char *value_text(const struct value *v, const char *key);

bool value_is(const struct value *v, const char *key, const char *text);
bool value_starts(const struct value *v, const char *key, const char *start);

#define value_for_each(item, list)                                                                 \
	for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)               \
		for (const struct value *(item); ((item) = value_at(list, item##_index));          \
		     item##_index++)
