#include "symbols/symbolizer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/units.h"
#include "symbols/listing.h"
#include "symbols/source.h"

#define MAX_NAME_BYTES 2048

/* File times come from a coarse clock, so they lag ours by up to a tick. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

typedef char *demangle_fn(const char *name, char *buffer, size_t *len, int *status);

struct code {
	struct hit_code id; /* its strings are interned */
	struct map stored;  /* by offset, to a place */
	bool tried, is_kernel, missed;
	struct binary *binary;
	struct source_index source;
	struct listing jit;
	struct map rules;		       /* by offset */
	struct range_list variables, segments; /* the first to their mangled names */
	bool has_globals;
};

struct symbolizer {
	struct symbolizer_options options;
	pthread_mutex_t lock;
	struct map codes; /* by their interned identity */
	struct kallsyms kallsyms;
	demangle_fn *demangle;
	struct map demangled; /* by interned name */
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *s = xcalloc(1, sizeof(*s));

	s->options = *options;
	pthread_mutex_init(&s->lock, NULL);
	return s;
}

static void free_code(void *freed)
{
	struct code *code = freed;

	map_free_values(&code->rules);
	map_free(&code->stored);
	array_free(&code->variables);
	array_free(&code->segments);
	source_index_free(&code->source);
	listing_free(&code->jit);
	binary_close(code->binary);
	free(code);
}

void symbolizer_free(struct symbolizer *s)
{
	if (!s)
		return;
	map_free_with(&s->codes, free_code);
	map_free(&s->demangled);
	kallsyms_free(&s->kallsyms);
	pthread_mutex_destroy(&s->lock);
	free(s);
}

const void *symbolizer_intern(struct symbolizer *s, const void *data, size_t len)
{
	const void *copy;

	pthread_mutex_lock(&s->lock);
	copy = intern(s->options.pool, data, len);
	pthread_mutex_unlock(&s->lock);
	return copy;
}

struct code *symbolizer_code(struct symbolizer *s, const struct hit_code *id)
{
	struct intern_pool *pool = s->options.pool;
	uint64_t identity[5] = { 0, id->inode };
	struct code *code;
	uintptr_t key;

	pthread_mutex_lock(&s->lock);
	identity[0] = (uintptr_t)intern_string(pool, id->path);
	memcpy(&identity[2], id->build_id.bytes, MIN(id->build_id.len, BUILD_ID_MAX));
	key = (uintptr_t)intern(pool, identity, sizeof(identity));
	code = map_find_or_add(&s->codes, key, sizeof(*code));
	if (!code->tried) {
		code->id = *id;
		code->id.path = (char *)identity[0];
		code->id.reachable_path = (char *)intern_string(pool, id->reachable_path);
		code->is_kernel = !strcmp(id->path, KERNEL_PATH);
	}
	pthread_mutex_unlock(&s->lock);
	return code;
}

union place_draft {
	struct place place;
	uint8_t room[sizeof(struct place) + MAX_INLINE_DEPTH * sizeof(struct source_place)];
};

/* Member by member, so that the padding, which is compared too, stays zero. */
static void add_frame(struct symbolizer *s, struct place *place, const char *function,
		      const char *file, uint32_t line)
{
	struct source_place *frame = &place->frames[place->depth++];
	struct intern_pool *pool = s->options.pool;

	memset(frame, 0, sizeof(*frame));
	frame->function =
		function ? intern(pool, function, strnlen(function, MAX_NAME_BYTES)) : NULL;
	frame->file = file ? intern(pool, file, strnlen(file, MAX_NAME_BYTES)) : NULL;
	frame->line = line;
}

static const struct place *keep(struct symbolizer *s, const struct place *place)
{
	return intern(s->options.pool, place,
		      sizeof(*place) + place->depth * sizeof(*place->frames));
}

static void add_global(void *code, const struct global_entry *g)
{
	struct range_list *list =
		g->name ? &((struct code *)code)->variables : &((struct code *)code)->segments;

	if (g->size)
		range_list_add(list, g->offset, g->size, (uintptr_t)g->name);
}

void symbolizer_add_stored(struct symbolizer *s, const struct symbol_block *block)
{
	struct code *code =
		symbolizer_code(s, &(struct hit_code){ .path = block->path ? block->path : "",
						       .inode = block->inode,
						       .build_id = block->build_id });
	union place_draft draft = { .place.depth = 0 };

	array_for_each (g, &block->globals)
		add_global(code, &(struct global_entry){
					 g->offset, g->size,
					 (char *)intern_string(s->options.pool, g->name) });
	array_for_each (entry, &block->entries) {
		if (draft.place.depth < MAX_INLINE_DEPTH)
			add_frame(s, &draft.place, entry->function, entry->source, entry->line);
		if (entry + 1 < block->entries.items + block->entries.len &&
		    entry[1].offset == entry->offset)
			continue;
		map_put(&code->stored, entry->offset, (uintptr_t)keep(s, &draft.place));
		draft.place.depth = 0;
	}
}

/* Frees @path. Without a build id, only the same inode, untouched since, is proof. */
static void try_binary(const struct symbolizer *s, struct code *code, char *path, bool trusted)
{
	const struct hit_code *id = &code->id;
	struct binary *b = code->binary ? NULL : binary_open(path);

	free(path);
	if (!b)
		return;
	if (id->build_id.len ? build_id_equal(&b->build_id, &id->build_id)
			     : trusted || (s->options.same_host && b->inode == id->inode &&
					   b->changed_realtime_ns <= id->seen_realtime_ns))
		code->binary = b;
	else
		binary_close(b);
}

static void open_file(const struct symbolizer *s, struct code *code)
{
	const char *symfs = s->options.symfs, *path = code->id.path;

	if (code->id.reachable_path)
		try_binary(s, code, xstrdup(code->id.reachable_path), false);
	/* Whoever names a root vouches for those of its files that nothing can check. */
	if (symfs) {
		try_binary(s, code, xasprintf("%s%s", symfs, path), !code->stored.len);
		try_binary(s, code, xasprintf("%s/%s", symfs, basename(path)), false);
	}
	try_binary(s, code, xstrdup(path), false);
	if (code->binary && symfs)
		binary_find_debug(code->binary, symfs, path);
	if (code->binary && !code->binary->debug)
		binary_find_debug(code->binary, "", path);
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Another process with the same id may have left a map before, or written one since. */
static void open_jit(const struct symbolizer *s, struct code *code)
{
	const char *path = code->id.reachable_path ? code->id.reachable_path : code->id.path;
	char *rooted = xasprintf("%s%s", s->options.symfs ? s->options.symfs : "", path);
	uint64_t end = s->options.end_realtime_ns;
	struct statx st;

	if (!statx(AT_FDCWD, rooted, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MTIME | STATX_BTIME,
		   &st) &&
	    S_ISREG(st.stx_mode) &&
	    (s->options.symfs ||
	     (s->options.same_host &&
	      nanoseconds(st.stx_mtime) + FILE_TIME_SLACK_NS >= code->id.seen_realtime_ns &&
	      (!end || !(st.stx_mask & STATX_BTIME) || nanoseconds(st.stx_btime) <= end))))
		listing_load_jit(&code->jit, rooted);
	free(rooted);
}

static void open_code(const struct symbolizer *s, struct code *code)
{
	const char *path = code->id.path;

	if (code->tried)
		return;
	code->tried = true;
	if (code->id.is_jit && !code->stored.len)
		open_jit(s, code);
	else if (!strcmp(path, "[vdso]") && s->options.same_kernel)
		code->binary = binary_open_vdso();
	else if (!code->id.is_jit && path[0] == '/')
		open_file(s, code);
}

/* The C++ library has a demangler, and a machine with C++ programs has that library. */
static const char *demangle(struct symbolizer *s, const char *name)
{
	const char *bare = intern(s->options.pool, name, MIN(strcspn(name, "@"), MAX_NAME_BYTES));
	const char *known = (const char *)map_get(&s->demangled, (uintptr_t)bare);
	char *plain;
	int status;

	if (known || strncmp(bare, "_Z", 2) != 0)
		return known ? known : bare;
	if (!s->demangle)
		s->demangle =
			(demangle_fn *)dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), "__cxa_demangle");
	plain = s->demangle ? s->demangle(bare, NULL, NULL, &status) : NULL;
	known = plain ? intern(s->options.pool, plain, strnlen(plain, MAX_NAME_BYTES)) : bare;
	map_put(&s->demangled, (uintptr_t)bare, (uintptr_t)known);
	free(plain);
	return known;
}

const char *symbolizer_demangle(struct symbolizer *s, const char *name)
{
	pthread_mutex_lock(&s->lock);
	name = demangle(s, name);
	pthread_mutex_unlock(&s->lock);
	return name;
}

static void load_globals(struct symbolizer *s, struct code *code)
{
	if (code->has_globals)
		return;
	code->has_globals = true;
	if (!code->segments.len && !code->variables.len) {
		open_code(s, code);
		if (code->binary)
			binary_list_globals(code->binary, add_global, code);
	}
	range_list_sort(&code->variables);
	range_list_sort(&code->segments);
}

bool symbolizer_global(struct symbolizer *s, struct code *code, uint64_t offset,
		       struct global_entry *found)
{
	const struct address_range *at;

	pthread_mutex_lock(&s->lock);
	load_globals(s, code);
	at = range_list_find(&code->variables, offset);
	at = at ? at : range_list_find(&code->segments, offset);
	if (at)
		*found = (struct global_entry){
			at->start, at->end - at->start,
			at->value ? (char *)demangle(s, (const char *)at->value) : NULL
		};
	pthread_mutex_unlock(&s->lock);
	return at;
}

void symbolizer_list_globals(struct symbolizer *s, struct code *code, global_fn *take,
			     void *context)
{
	pthread_mutex_lock(&s->lock);
	load_globals(s, code);
	pthread_mutex_unlock(&s->lock);
	array_for_each (at, &code->segments)
		take(context, &(struct global_entry){ at->start, at->end - at->start, NULL });
	array_for_each (at, &code->variables)
		take(context,
		     &(struct global_entry){ at->start, at->end - at->start, (char *)at->value });
}

static void describe(struct symbolizer *s, struct code *code, uint64_t address, enum detail detail,
		     struct place *place)
{
	struct source_frame frames[MAX_INLINE_DEPTH] = { 0 };
	size_t depth = 1;

	if (detail == DETAIL_SOURCE ||
	    (detail == DETAIL_OWN_SOURCE && !code->binary->debug_is_packaged))
		depth = source_lookup(&code->source, binary_dwarf(code->binary), address, frames);
	frames[depth - 1].function = binary_function(code->binary, address);
	for (size_t i = 0; i < depth; i++)
		add_frame(s, place, frames[i].function ? demangle(s, frames[i].function) : NULL,
			  frames[i].file, frames[i].line);
}

static const struct place *find_place(struct symbolizer *s, struct code *code, uint64_t offset,
				      enum detail detail)
{
	const struct place *stored = (const struct place *)map_get(&code->stored, offset);
	union place_draft draft = { .place.depth = 0 };
	uint64_t address;

	/* The file itself can only add the lines that were not stored. */
	if (stored && (detail == DETAIL_FUNCTION || stored->frames[0].file))
		return stored;
	open_code(s, code);
	if (code->binary && binary_address(code->binary, offset, &address))
		describe(s, code, address, detail, &draft.place);
	if (stored && (!draft.place.depth || !draft.place.frames[0].file))
		return stored;
	if (code->is_kernel && s->options.same_kernel)
		add_frame(s, &draft.place, kallsyms_find(&s->kallsyms, offset), NULL, 0);
	else if (!draft.place.depth)
		add_frame(s, &draft.place, listing_find(&code->jit, offset), NULL, 0);
	code->missed |= !code->binary && !code->stored.len;
	return keep(s, &draft.place);
}

const struct place *symbolizer_place(struct symbolizer *s, struct code *code, uint64_t offset,
				     enum detail detail)
{
	const struct place *place;

	pthread_mutex_lock(&s->lock);
	place = find_place(s, code, offset, detail);
	pthread_mutex_unlock(&s->lock);
	return place;
}

const struct cfi_rule *symbolizer_rule(struct symbolizer *s, struct code *code, uint64_t offset)
{
	struct cfi_rule *rule;

	pthread_mutex_lock(&s->lock);
	open_code(s, code);
	code->missed |= !code->binary;
	rule = (struct cfi_rule *)map_get(&code->rules, offset);
	if (!rule && code->binary && (rule = binary_rule(code->binary, offset)))
		map_put(&code->rules, offset, (uintptr_t)rule);
	pthread_mutex_unlock(&s->lock);
	return rule;
}

void symbolizer_warn(const struct symbolizer *s)
{
	const char *example = NULL;
	size_t count = 0;

	map_for_each (slot, &s->codes) {
		const struct code *code = slot->ptr;

		if (!code->missed || code->id.is_jit || code->id.path[0] != '/')
			continue;
		if (!example || strcmp(code->id.path, example) < 0)
			example = code->id.path;
		count++;
	}
	if (count)
		warning("%zu file%s changed or gone since the recording, so some names or callers "
			"are missing: %s%s. Give the original%s with --symfs DIR.",
			count, count == 1 ? " has" : "s have", example,
			count == 1 ? "" : " and others", plural(count));
}
