/* What samples can be grouped by. A key's value is one word, equal wherever the key is equal. */
#pragma once

#include "read/sample/resolver.h"
#include "report/group/chain_cache.h"
#include "symbols/sections.h"

/* Each key has a row in sort_keys[] and a case in key_value(). --help lists them in this order. */
enum sort_key {
	KEY_EVENT,
	KEY_PID,
	KEY_TID,
	KEY_COMM,
	KEY_CPU,
	KEY_NODE,
	KEY_SYM,
	KEY_DSO,
	KEY_LINE,
	KEY_MAPPING,
	KEY_PAGE,
	KEY_KIND,
	KEY_CAUSE,
	KEY_OFFSET,
	KEY_SECTION,
	KEY_OBJECT,
	KEY_SITE,
	KEY_LEVEL,
	KEY_TLB,
	KEY_SNOOP,
	KEY_CACHELINE,
	KEY_MARKER,
	KEY_HOST,
	KEY_OBJECT_KIND, /* --help leaves out this key and those below it */
	KEY_REGION,	 /* a mapping, with all anonymous ones as one */
	KEY_STACK,
	KEY_FRAMES, /* a stack of real functions, as call_frames_of() reads it */
	KEY_FRAMES_AND_LINES,
	KEY_PROGRAM, /* this key and the next three hold from one run of a program to another */
	KEY_THREAD,
	KEY_MAPPED_PAGE,
	KEY_MAPPED_CACHELINE,
	KEY_COUNT,
};

/* What the word holds. The type decides how a value is ordered and printed. */
enum key_type {
	VALUE_TEXT,	/* an interned string, or 0 */
	VALUE_TASK,	/* an id, and above it a mark that tells processes with one pid apart */
	VALUE_NUMBER,	/* a number plus one, or 0 */
	VALUE_ADDRESS,	/* an address plus one, or 0 */
	VALUE_FUNCTION, /* an interned struct function_key */
	VALUE_STACK,	/* an interned array of names that ends with NULL, leaf first */
};

extern const struct key_spec {
	const char *name;
	enum key_type type;
	unsigned int wants; /* what a timeline must work out for the key, as enum timeline_wants */
	const char *perf_name;
} sort_keys[KEY_COUNT];

struct function_key {
	const char *function, *dso; /* either may be NULL */
};

/* Three arrays of @depth words, leaf first. The first frame is always the sample's own. */
struct call_frames {
	size_t depth;
	const char *const *names;
	const uint64_t *functions, *lines; /* values of KEY_SYM and KEY_LINE */
};

/* Reads a value of KEY_FRAMES, whose lines are 0, or of KEY_FRAMES_AND_LINES. */
struct call_frames call_frames_of(uint64_t value);

struct key_list {
	size_t len;
	enum sort_key items[KEY_COUNT];
};

/* Returns the names that --sort offers, separated by spaces. The caller frees them. */
char *key_names(void);
int key_list_parse(struct key_list *keys, const char *text, struct error *err);

/* Returns the position of @key, or -1. */
int key_list_find(const struct key_list *keys, enum sort_key key);

static inline bool key_list_has(const struct key_list *keys, enum sort_key key)
{
	return key_list_find(keys, key) >= 0;
}

static inline bool key_list_has_objects(const struct key_list *keys)
{
	return key_list_has(keys, KEY_OBJECT) || key_list_has(keys, KEY_SITE);
}

/* Appends @key unless the list has it already. */
void key_list_add(struct key_list *keys, enum sort_key key);

/* A reader finds and caches values for one thread. Set resolver.analysis and zero the rest. */
struct key_reader {
	struct resolver resolver;
	struct map cached[KEY_COUNT];
	struct sections sections;
	struct chain_cache chains;
	struct recent_function {
		const struct mapping *mapping;
		uint64_t ip, value;
	} functions[64]; /* by ip, since few instructions take most faults */
};

/* Returns the value of @key for a sample that resolver_enter() has been called for. */
uint64_t key_value(struct key_reader *k, enum sort_key key, const struct item *item);
void key_reader_free(struct key_reader *k);

/* Orders two different values of @key, in a way that does not depend on where they are stored. */
int key_compare(enum sort_key key, uint64_t a, uint64_t b);
