/* What samples can be grouped by. A key's value is one word, equal wherever the key is equal. */
#pragma once

#include "read/sample/resolver.h"

enum sort_key {
	KEY_EVENT, /* up to KEY_REGION they are interned strings, or 0 */
	KEY_COMM,
	KEY_DSO,
	KEY_KIND,
	KEY_LEVEL,
	KEY_TLB,
	KEY_SNOOP,
	KEY_LINE,
	KEY_MAPPING,
	KEY_OBJECT,
	KEY_SITE,
	KEY_MARKER,
	KEY_HOST,
	KEY_OBJECT_KIND,
	KEY_REGION, /* a mapping, with all anonymous ones as one; not for users */
	KEY_PID,    /* the pid, and above it a mark that tells processes with one pid apart */
	KEY_TID,
	KEY_CPU, /* a number plus one, or 0 */
	KEY_NODE,
	KEY_PAGE, /* an address plus one, or 0 */
	KEY_CACHELINE,
	KEY_SYM,   /* an interned struct function_key */
	KEY_STACK, /* an interned array of names that ends with NULL, leaf first; not for users */
	KEY_COUNT,
};

static inline bool key_is_string(enum sort_key key)
{
	return key <= KEY_REGION;
}

static inline bool key_is_address(enum sort_key key)
{
	return key == KEY_PAGE || key == KEY_CACHELINE;
}

extern const char *const sort_key_names[KEY_COUNT];

struct function_key {
	const char *function, *dso; /* either may be NULL */
};

struct key_list {
	size_t len;
	enum sort_key items[KEY_COUNT];
};

int key_list_parse(struct key_list *keys, const char *text, struct error *err);

/* The position of @key, or -1. */
int key_list_find(const struct key_list *keys, enum sort_key key);

static inline bool key_list_has_objects(const struct key_list *keys)
{
	return key_list_find(keys, KEY_OBJECT) >= 0 || key_list_find(keys, KEY_SITE) >= 0;
}

/* Does nothing if it is there already. */
void key_list_add(struct key_list *keys, enum sort_key key);

/* One thread's means of finding the values. Set resolver.analysis and zero the rest. */
struct key_reader {
	struct resolver resolver;
	struct map cached[KEY_COUNT];
};

/* Call resolver_enter() for the sample first. */
uint64_t key_value(struct key_reader *k, enum sort_key key, const struct item *item);
void key_reader_free(struct key_reader *k);
