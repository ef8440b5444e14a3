#include "report/group/keys.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "events/memory.h"

#define CACHE_LINE_BYTES 64

const char *const sort_key_names[KEY_COUNT] = {
	[KEY_EVENT] = "event",
	[KEY_COMM] = "comm",
	[KEY_DSO] = "dso",
	[KEY_KIND] = "kind",
	[KEY_LEVEL] = "level",
	[KEY_TLB] = "tlb",
	[KEY_SNOOP] = "snoop",
	[KEY_LINE] = "line",
	[KEY_MAPPING] = "mapping",
	[KEY_REGION] = "mapping",
	[KEY_PID] = "pid",
	[KEY_TID] = "tid",
	[KEY_CPU] = "cpu",
	[KEY_NODE] = "node",
	[KEY_PAGE] = "page",
	[KEY_CACHELINE] = "cacheline",
	[KEY_SYM] = "sym",
	[KEY_STACK] = "stack",
	[KEY_OBJECT] = "object",
	[KEY_SITE] = "site",
	[KEY_MARKER] = "marker",
	[KEY_HOST] = "host",
	[KEY_OBJECT_KIND] = "object_kind",
};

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
	if (key_list_find(keys, key) < 0)
		keys->items[keys->len++] = key;
}

static int add_named(struct key_list *keys, const char *name, struct error *err)
{
	struct suggestion near = { .typed = name };

	/* What perf calls them. */
	name = !strcasecmp(name, "symbol") ? "sym" : !strcasecmp(name, "srcline") ? "line" : name;
	for (int key = 0; key < KEY_STACK; key++) {
		if (!strcasecmp(name, sort_key_names[key])) {
			key_list_add(keys, key);
			return 0;
		}
		suggestion_offer(&near, sort_key_names[key]);
	}
	return fail_usage(
		err,
		"unknown sort key '%s'.%s%s%s The keys: event pid tid comm cpu node sym dso "
		"line mapping page kind object site level tlb snoop cacheline marker host.",
		name, near.best ? " Did you mean " : "", near.best ? near.best : "",
		near.best ? "?" : "");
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

/* Frees @text. */
static uint64_t keep_text(struct key_reader *k, char *text)
{
	uint64_t kept = keep(k, text, strlen(text));

	free(text);
	return kept;
}

static uint64_t remember(struct key_reader *k, enum sort_key key, uint64_t id, uint64_t value)
{
	map_put(&k->cached[key], id, value);
	return value;
}

/* For strings that the recording owns, or that are constants. */
static uint64_t string_value(struct key_reader *k, enum sort_key key, const char *text)
{
	uint64_t known = text ? map_get(&k->cached[key], (uintptr_t)text) : 0;

	return known || !text ? known
			      : remember(k, key, (uintptr_t)text, keep(k, text, strlen(text)));
}

static uint64_t mix(uint64_t hash, const struct location *l)
{
	hash = (hash ^ (uintptr_t)l->code) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 29 ^ l->offset) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

static uint64_t function_value(struct key_reader *k, const struct item *item)
{
	struct location l = resolver_locate_sample(&k->resolver, item);
	uint64_t id = mix(0, &l), known = map_get(&k->cached[KEY_SYM], id);
	struct function_key key;

	if (known)
		return known;
	key = (struct function_key){
		place_function(resolver_place(&k->resolver, &l, DETAIL_FUNCTION)), l.dso
	};
	return remember(k, KEY_SYM, id, keep(k, &key, sizeof(key)));
}

static uint64_t line_value(struct key_reader *k, const struct item *item)
{
	struct location l = resolver_locate_sample(&k->resolver, item);
	const struct source_place *at = resolver_place(&k->resolver, &l, DETAIL_SOURCE)->frames;
	uint64_t known = map_get(&k->cached[KEY_LINE], (uintptr_t)at);

	if (known || !at->file)
		return known;
	return remember(k, KEY_LINE, (uintptr_t)at,
			keep_text(k, xasprintf("%s:%u", at->file, at->line)));
}

static uint64_t mapping_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct mapping *m = resolver_data(&k->resolver, item);
	uint64_t known = map_get(&k->cached[KEY_MAPPING], (uintptr_t)m);

	if (!m || strcmp(m->file->path, "//anon") != 0)
		return m ? (uintptr_t)m->file->path : 0;
	if (key == KEY_REGION)
		return string_value(k, key, "[anon]");
	return known ? known
		     : remember(k, KEY_MAPPING, (uintptr_t)m,
				keep_text(k, xasprintf("[anon 0x%" PRIx64 "-0x%" PRIx64 "]",
						       m->start, m->end)));
}

static uint64_t name_stack(struct key_reader *k)
{
	ARRAY(uint64_t) names = { 0 };
	uint64_t kept;

	array_for_each (l, &k->resolver.stack) {
		const struct place *place = resolver_place(&k->resolver, l, DETAIL_SOURCE);

		for (size_t i = 0; i < place->depth; i++) {
			const char *name = place->frames[i].function,
				   *dso = l->dso ? basename(l->dso) : "unknown";

			*array_push(&names) =
				name ? (uintptr_t)name
				     : keep_text(k, xasprintf(*dso == '[' ? "%s" : "[%s]", dso));
		}
	}
	array_push(&names);
	kept = keep(k, names.items, names.len * sizeof(*names.items));
	array_free(&names);
	return kept;
}

static uint64_t stack_value(struct key_reader *k, const struct item *item)
{
	uint64_t id = 0, known;

	resolver_unwind(&k->resolver, item);
	array_for_each (l, &k->resolver.stack)
		id = mix(id, l);
	known = map_get(&k->cached[KEY_STACK], id);
	return known ? known : remember(k, KEY_STACK, id, name_stack(k));
}

static uint64_t node_value(struct key_reader *k, uint32_t cpu)
{
	if (!k->cached[KEY_NODE].len) {
		array_for_each (place, &k->resolver.analysis->r->meta.cpus)
			remember(k, KEY_NODE, place->cpu, place->node + 1ULL);
	}
	return map_get(&k->cached[KEY_NODE], cpu);
}

/* What has no site is still told apart, in brackets. */
static uint64_t site_value(struct key_reader *k, const struct origin *origin)
{
	uint64_t known = origin && !origin->site
				 ? map_get(&k->cached[KEY_SITE], (uintptr_t)origin->label)
				 : 0;

	if (!origin || origin->site || known)
		return origin && origin->site ? (uintptr_t)origin->site : known;
	return remember(
		k, KEY_SITE, (uintptr_t)origin->label,
		keep_text(k, xasprintf(*origin->label == '[' ? "%s" : "[%s]", origin->label)));
}

static uint64_t memory_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct recording *r = k->resolver.analysis->r;
	uint64_t page_bytes = recording_page_bytes(r);

	if (!item_has_data_address(item, r))
		return 0;
	if (key == KEY_KIND)
		return string_value(k, key, resolver_kind(&k->resolver, item));
	if (key == KEY_CACHELINE)
		return (item->sample.addr & -(uint64_t)CACHE_LINE_BYTES) + 1;
	return key == KEY_PAGE ? (item->sample.addr & -page_bytes) + 1
			       : mapping_value(k, key, item);
}

uint64_t key_value(struct key_reader *k, enum sort_key key, const struct item *item)
{
	const struct identity *who = &k->resolver.who;
	const struct origin *origin = item->object.origin;
	/* It tells apart the processes that have had one id, on one host or on several. */
	uint64_t born = (who->program ? who->program->born : 0) + k->resolver.analysis->host_hash;

	switch (key) {
	case KEY_EVENT:
		return string_value(k, key,
				    k->resolver.analysis->r->meta.events.items[item->event].name);
	case KEY_COMM:
		return (uintptr_t)who->comm;
	case KEY_DSO:
		return (uintptr_t)resolver_locate_sample(&k->resolver, item).dso;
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
		return site_value(k, origin);
	case KEY_MARKER:
		return (uintptr_t)item->marker;
	case KEY_HOST:
		return string_value(k, key, k->resolver.analysis->r->meta.hostname);
	case KEY_LINE:
		return line_value(k, item);
	case KEY_PID:
		return who->pid | (born ^ born >> 32) << 32;
	case KEY_TID:
		return who->tid | (born ^ born >> 32) << 32;
	case KEY_CPU:
		return item->cpu + 1U;
	case KEY_NODE:
		return node_value(k, item->cpu);
	case KEY_SYM:
		return function_value(k, item);
	case KEY_STACK:
		return stack_value(k, item);
	default:
		return memory_value(k, key, item);
	}
}

void key_reader_free(struct key_reader *k)
{
	resolver_free(&k->resolver);
	for (int key = 0; key < KEY_COUNT; key++)
		map_free(&k->cached[key]);
}
