#include "report/group/keys.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "events/memory.h"
#include "read/timeline.h"

#define CACHE_LINE_BYTES 64ULL

const struct key_spec sort_keys[KEY_COUNT] = {
	[KEY_EVENT] = { "event", VALUE_TEXT },
	[KEY_PID] = { "pid", VALUE_TASK },
	[KEY_TID] = { "tid", VALUE_TASK },
	[KEY_COMM] = { "comm", VALUE_TEXT },
	[KEY_CPU] = { "cpu", VALUE_NUMBER },
	[KEY_NODE] = { "node", VALUE_NUMBER },
	[KEY_SYM] = { "sym", VALUE_FUNCTION, .perf_name = "symbol" },
	[KEY_DSO] = { "dso", VALUE_TEXT },
	[KEY_LINE] = { "line", VALUE_TEXT, .perf_name = "srcline" },
	[KEY_MAPPING] = { "mapping", VALUE_TEXT, .perf_name = "dso_daddr" },
	[KEY_PAGE] = { "page", VALUE_ADDRESS },
	[KEY_KIND] = { "kind", VALUE_TEXT },
	[KEY_CAUSE] = { "cause", VALUE_TEXT, WANT_CAUSES },
	[KEY_OFFSET] = { "offset", VALUE_ADDRESS },
	[KEY_SECTION] = { "section", VALUE_TEXT },
	[KEY_OBJECT] = { "object", VALUE_TEXT, WANT_OBJECTS, "symbol_daddr" },
	[KEY_SITE] = { "site", VALUE_TEXT, WANT_OBJECTS },
	[KEY_LEVEL] = { "level", VALUE_TEXT, .perf_name = "mem" },
	[KEY_TLB] = { "tlb", VALUE_TEXT },
	[KEY_SNOOP] = { "snoop", VALUE_TEXT },
	[KEY_CACHELINE] = { "cacheline", VALUE_ADDRESS, .perf_name = "dcacheline" },
	[KEY_MARKER] = { "marker", VALUE_TEXT, WANT_MARKERS },
	[KEY_HOST] = { "host", VALUE_TEXT },
	[KEY_OBJECT_KIND] = { "object_kind", VALUE_TEXT, WANT_OBJECTS },
	[KEY_REGION] = { "mapping", VALUE_TEXT },
	[KEY_STACK] = { "stack", VALUE_STACK },
	[KEY_FRAMES] = { "stack", VALUE_STACK },
	[KEY_FRAMES_AND_LINES] = { "stack", VALUE_STACK },
	[KEY_PROGRAM] = { "pid", VALUE_TEXT },
	[KEY_THREAD] = { "tid", VALUE_TEXT },
	[KEY_MAPPED_PAGE] = { "page", VALUE_TEXT },
	[KEY_MAPPED_CACHELINE] = { "cacheline", VALUE_TEXT },
};

char *key_names(void)
{
	struct buffer names = { 0 };

	for (int key = 0; key < KEY_OBJECT_KIND; key++)
		buffer_printf(&names, "%s%s", key ? " " : "", sort_keys[key].name);
	return buffer_string(&names);
}

int key_list_find(const struct key_list *keys, enum sort_key key)
{
	for (size_t i = 0; i < keys->len; i++) {
		if (keys->items[i] == key)
			return (int)i;
	}
	return -1;
}

void key_list_add(struct key_list *keys, enum sort_key key)
{
	if (!key_list_has(keys, key))
		keys->items[keys->len++] = key;
}

static int add_named(struct key_list *keys, const char *name, struct error *err)
{
	struct suggestion near = { .typed = name };
	char *names;

	/* perf sorts by its columns of figures too. Rows are in that order anyway. */
	if (!strcasecmp(name, "overhead") || !strcasecmp(name, "overhead_children") ||
	    !strcasecmp(name, "sample") || !strcasecmp(name, "period"))
		return 0;
	for (const struct key_spec *key = sort_keys; key < sort_keys + KEY_REGION; key++) {
		if (!strcasecmp(name, key->name) ||
		    (key->perf_name && !strcasecmp(name, key->perf_name))) {
			key_list_add(keys, key - sort_keys);
			return 0;
		}
		suggestion_offer(&near, key->name);
	}
	names = key_names();
	error_format(err, true, "unknown sort key '%s'.%s%s%s The keys: %s.", name,
		     near.best ? " Did you mean " : "", near.best ? near.best : "",
		     near.best ? "?" : "", names);
	free(names);
	return -1;
}

int key_list_parse(struct key_list *keys, const char *text, struct error *err)
{
	char *copy = xstrdup(text), *rest = copy;
	int rc = 0;

	for (const char *name; !rc && (name = text_next_item(&rest));)
		rc = add_named(keys, name, err);
	free(copy);
	return rc || keys->len ? rc : fail_usage(err, "--sort names no key. Try --sort pid,sym.");
}

static uint64_t keep(struct key_reader *k, const void *data, size_t len)
{
	return (uintptr_t)symbolizer_intern(k->resolver.analysis->symbolizer, data, len);
}

/* Interns @text and frees it. */
static uint64_t keep_text(struct key_reader *k, char *text)
{
	uint64_t kept = keep(k, text, strlen(text));

	free(text);
	return kept;
}

/* Evaluates to @value, which is worked out only the first time that @id comes for @key. */
#define CACHED(k, key, id, value)                                                                  \
	(map_get(&(k)->cached[key], (uint64_t)(id)) ?: remember(k, key, (uint64_t)(id), value))

static uint64_t remember(struct key_reader *k, enum sort_key key, uint64_t id, uint64_t value)
{
	map_put(&k->cached[key], id, value);
	return value;
}

/* @text is a constant or belongs to the recording, so its address identifies it. */
static uint64_t string_value(struct key_reader *k, enum sort_key key, const char *text)
{
	return text ? CACHED(k, key, text, keep(k, text, strlen(text))) : 0;
}

/* Brackets mark a name that stands in for the one that is missing. */
static uint64_t keep_in_brackets(struct key_reader *k, const char *name)
{
	return keep_text(k, xasprintf(*name == '[' ? "%s" : "[%s]", name));
}

static uint64_t mix(uint64_t hash, const struct location *l)
{
	hash = (hash ^ (uintptr_t)l->code) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 29 ^ l->offset) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

static uint64_t name_function(struct key_reader *k, const struct location *l)
{
	struct function_key key = {
		place_function(resolver_place(&k->resolver, l, DETAIL_FUNCTION)), l->dso
	};

	return keep(k, &key, sizeof(key));
}

static uint64_t code_value(struct key_reader *k, enum sort_key key, const struct location *l)
{
	const struct source_place *at;

	if (key != KEY_LINE)
		return key == KEY_DSO ? (uintptr_t)l->dso
				      : CACHED(k, key, mix(0, l), name_function(k, l));
	at = resolver_place(&k->resolver, l, DETAIL_SOURCE)->frames;
	return at->file ? CACHED(k, key, at, keep_text(k, xasprintf("%s:%u", at->file, at->line)))
			: 0;
}

static uint64_t own_function(struct key_reader *k, const struct item *item)
{
	const struct mapping *m = resolver_fixed_code(&k->resolver, item);
	struct recent_function *recent = &k->functions[item->sample.ip % ARRAY_LEN(k->functions)];

	if (!m || recent->mapping != m || recent->ip != item->sample.ip) {
		struct location code = resolver_locate_sample(&k->resolver, item);

		*recent = (struct recent_function){ m, item->sample.ip,
						    code_value(k, KEY_SYM, &code) };
	}
	return recent->value;
}

static uint64_t mapping_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct mapping *m = resolver_data(&k->resolver, item);

	if (!m || strcmp(m->file->path, "//anon") != 0)
		return m ? (uintptr_t)m->file->path : 0;
	if (key == KEY_REGION)
		return string_value(k, key, "[anon]");
	return CACHED(
		k, key, m,
		keep_text(k, xasprintf("[anon 0x%" PRIx64 "-0x%" PRIx64 "]", m->start, m->end)));
}

/* Names a place in memory by its mapping, which address randomisation does not change. */
static uint64_t mapped_value(struct key_reader *k, const struct item *item, uint64_t address)
{
	const struct mapping *m = resolver_data(&k->resolver, item);
	const char *region = (const char *)mapping_value(k, KEY_REGION, item);

	if (!m || !region)
		return 0;
	if (!strcmp(region, "[stack]"))
		return keep_text(k, xasprintf("[stack]-0x%" PRIx64, m->end - address));
	address += (*region == '/' ? m->offset : 0) - m->start;
	return keep_text(k, xasprintf("%s+0x%" PRIx64, basename(region), address));
}

static uint64_t frame_name(struct key_reader *k, const char *function, const char *dso)
{
	return function ? (uintptr_t)function
			: keep_in_brackets(k, dso ? basename(dso) : "unknown");
}

static uint64_t name_stack(struct key_reader *k)
{
	ARRAY(uint64_t) names = { 0 };
	uint64_t kept;

	array_for_each (l, &k->resolver.stack) {
		const struct place *place = resolver_place(&k->resolver, l, DETAIL_SOURCE);

		for (size_t i = 0; i < place->depth; i++)
			*array_push(&names) = frame_name(k, place->frames[i].function, l->dso);
	}
	array_push(&names);
	kept = keep(k, names.items, names.len * sizeof(*names.items));
	array_free(&names);
	return kept;
}

/* A stack may lack the sample's own frame, as when a kernel sample has only user callers. */
static uint64_t name_frames(struct key_reader *k, enum sort_key key, const struct location *own)
{
	const struct location *stack = k->resolver.stack.items;
	bool lacks_own = code_value(k, KEY_SYM, own) != code_value(k, KEY_SYM, stack);
	size_t depth = k->resolver.stack.len + lacks_own;
	uint64_t *words = xcalloc(3 * depth + 1, sizeof(*words)), kept;

	for (size_t i = 0; i < depth; i++) {
		const struct location *l = i ? &stack[i - lacks_own] : own;
		const struct function_key *f =
			(const struct function_key *)code_value(k, KEY_SYM, l);

		words[i] = frame_name(k, f->function, f->dso);
		words[depth + 1 + i] = (uintptr_t)f;
		words[2 * depth + 1 + i] = key == KEY_FRAMES ? 0 : code_value(k, KEY_LINE, l);
	}
	kept = keep(k, words, (3 * depth + 1) * sizeof(*words));
	free(words);
	return kept;
}

struct call_frames call_frames_of(uint64_t value)
{
	const uint64_t *words = (const uint64_t *)value;
	size_t depth = 0;

	while (words[depth])
		depth++;
	return (struct call_frames){ depth, (const char *const *)words, words + depth + 1,
				     words + 2 * depth + 1 };
}

static uint64_t stack_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	struct cached_chain *known = chain_cache_find(&k->chains, &k->resolver, item, key);
	struct location own;
	uint64_t id, value;

	if (known && known->value)
		return known->value;
	own = resolver_locate_sample(&k->resolver, item);
	id = mix(0, &own);
	resolver_unwind(&k->resolver, item);
	array_for_each (l, &k->resolver.stack)
		id = mix(id, l);
	value = CACHED(k, key, id, key == KEY_STACK ? name_stack(k) : name_frames(k, key, &own));
	if (known)
		chain_cache_keep(known, &k->resolver, &own, value);
	return value;
}

static uint64_t node_value(struct key_reader *k, uint32_t cpu)
{
	if (!k->cached[KEY_NODE].len) {
		array_for_each (place, &k->resolver.analysis->r->meta.cpus)
			remember(k, KEY_NODE, place->cpu, place->node + 1ULL);
	}
	return map_get(&k->cached[KEY_NODE], cpu);
}

static uint64_t file_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	uint64_t offset = resolver_file_offset(&k->resolver, item);

	if (offset == UNKNOWN)
		return 0;
	if (key == KEY_OFFSET)
		return (offset & -recording_page_bytes(k->resolver.analysis->r)) + 1;
	return string_value(k, key,
			    sections_find(&k->sections, resolver_data(&k->resolver, item), offset));
}

static uint64_t memory_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct recording *r = k->resolver.analysis->r;
	bool by_line = key == KEY_CACHELINE || key == KEY_MAPPED_CACHELINE;
	uint64_t start =
		item->sample.addr & -(by_line ? CACHE_LINE_BYTES : recording_page_bytes(r));

	if (!item_has_data_address(item, r))
		return 0;
	if (key == KEY_KIND)
		return string_value(k, key, resolver_kind(&k->resolver, item));
	if (key == KEY_OFFSET || key == KEY_SECTION)
		return file_value(k, key, item);
	if (key == KEY_MAPPING || key == KEY_REGION)
		return mapping_value(k, key, item);
	return sort_keys[key].type == VALUE_ADDRESS ? start + 1 : mapped_value(k, item, start);
}

uint64_t key_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct meta *meta = &k->resolver.analysis->r->meta;
	const struct identity *who = &k->resolver.who;
	const struct origin *origin = item->object.origin;
	/* This tells apart the processes that have had one id, on one host or on several. */
	uint64_t born = (who->program ? who->program->born : 0) + k->resolver.analysis->host_hash;
	struct location code;

	switch (key) {
	case KEY_EVENT:
		return string_value(k, key, meta->events.items[item->event].name);
	case KEY_COMM:
	case KEY_THREAD:
		return (uintptr_t)who->comm;
	case KEY_SYM:
		return own_function(k, item);
	case KEY_DSO:
	case KEY_LINE:
		code = resolver_locate_sample(&k->resolver, item);
		return code_value(k, key, &code);
	case KEY_CAUSE:
		return string_value(k, key, cause_names[item->why.cause]);
	case KEY_LEVEL:
		return string_value(k, key, memory_level(item->sample.data_src));
	case KEY_TLB:
		return string_value(k, key, memory_tlb(item->sample.data_src));
	case KEY_SNOOP:
		return string_value(k, key, memory_snoop(item->sample.data_src));
	case KEY_OBJECT:
		return origin ? (uintptr_t)origin->label : 0;
	case KEY_OBJECT_KIND:
		return string_value(k, key, origin ? object_kind_names[origin->kind] : NULL);
	case KEY_SITE:
		if (!origin || origin->site)
			return origin ? (uintptr_t)origin->site : 0;
		return CACHED(k, key, origin->label, keep_in_brackets(k, origin->label));
	case KEY_MARKER:
		return (uintptr_t)item->marker;
	case KEY_HOST:
		return string_value(k, key, meta->hostname);
	case KEY_PID:
		return who->pid | (born ^ born >> 32) << 32;
	case KEY_TID:
		return who->tid | (born ^ born >> 32) << 32;
	case KEY_CPU:
		return item->cpu + 1U;
	case KEY_NODE:
		return node_value(k, item->cpu);
	case KEY_PROGRAM:
		return (uintptr_t)identity_program(who);
	case KEY_STACK:
	case KEY_FRAMES:
	case KEY_FRAMES_AND_LINES:
		return stack_value(k, key, item);
	default:
		return memory_value(k, key, item);
	}
}

void key_reader_free(struct key_reader *k)
{
	resolver_free(&k->resolver);
	sections_free(&k->sections);
	free(k->chains.slots);
	for (int key = 0; key < KEY_COUNT; key++)
		map_free(&k->cached[key]);
}

static int compare_names(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(b != NULL, a != NULL);
}

int key_compare(enum sort_key key, uint64_t a, uint64_t b)
{
	const char *const *left = (const char *const *)a, *const *right = (const char *const *)b;
	enum key_type type = sort_keys[key].type;

	if (type == VALUE_TEXT)
		return compare_names((const char *)a, (const char *)b);
	if (type == VALUE_TASK)
		return COMPARE(a << 32 | a >> 32, b << 32 | b >> 32);
	if (type == VALUE_NUMBER || type == VALUE_ADDRESS)
		return COMPARE(a, b);
	/* Functions and stacks are both runs of interned names, which differ somewhere. */
	while (*left == *right) {
		left++;
		right++;
	}
	return compare_names(*left, *right);
}
