#include "symbols/symbolizer.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "base/units.h"
#include "symbols/demangle.h"
#include "symbols/rules.h"
#include "symbols/shared.h"

#define MAX_NAME_BYTES 2048
#define UNCERTAIN_MARK " [uncertain]"

/* A jitdump that may still grow is looked at this often, at most. */
#define DUMP_INTERVAL_NS (20 * NS_PER_MS)

struct symbolizer {
	struct symbolizer_options options;
	pthread_mutex_t lock;
	struct map codes;     /* by their interned identity */
	struct map demangled; /* by interned name */
	bool named_python;    /* some function of a Python program had a name */
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *s = xcalloc(1, sizeof(*s));

	s->options = *options;
	s->options.shared = shared_symbols_hold(options->shared);
	pthread_mutex_init(&s->lock, NULL);
	return s;
}

void symbolizer_free(struct symbolizer *s)
{
	if (!s)
		return;
	shared_symbols_keep(s->options.shared, &s->codes);
	shared_symbols_release(s->options.shared);
	map_free(&s->demangled);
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
	/* A mapping's record has no room for both, though a snapshot of /proc knows both. */
	uint64_t identity[5] = { 0, id->build_id.len ? 0 : id->inode };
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
		code->id.reachable_debug_path =
			(char *)intern_string(pool, id->reachable_debug_path);
		code->id.root = (char *)intern_string(pool, id->root);
		code->id.jit_dump_path = intern_string(pool, id->jit_dump_path);
		code->is_kernel = !strcmp(id->path, KERNEL_PATH);
		shared_symbols_reuse(s->options.shared, code, &s->options);
	}
	pthread_mutex_unlock(&s->lock);
	return code;
}

union place_draft {
	struct place place;
	uint8_t room[sizeof(struct place) + MAX_INLINE_DEPTH * sizeof(struct source_place)];
};

static const char *keep_name(struct symbolizer *s, const char *name)
{
	return name ? intern(s->options.pool, name, strnlen(name, MAX_NAME_BYTES)) : NULL;
}

static void add_frame(struct symbolizer *s, struct place *place, struct source_place frame)
{
	frame.function = keep_name(s, frame.function);
	frame.file = keep_name(s, frame.file);
	place->frames[place->depth++] = frame;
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
	array_for_each (load, &block->loads) {
		if (load->name && load->start + load->size > load->start)
			*array_push(&code->jit.loads) =
				(struct jit_load){ load->start, load->size, load->realtime_ns,
						   (char *)keep_name(s, load->name) };
	}
	array_for_each (entry, &block->entries) {
		if (draft.place.depth < MAX_INLINE_DEPTH)
			add_frame(s, &draft.place,
				  (struct source_place){ entry->function, entry->source,
							 entry->line, entry->flags });
		if (entry + 1 < block->entries.items + block->entries.len &&
		    entry[1].offset == entry->offset)
			continue;
		map_put_ptr(&code->stored, entry->offset, keep(s, &draft.place));
		draft.place.depth = 0;
	}
}

static const char *plain_name(struct symbolizer *s, const char *symbol)
{
	const char *key = intern_string(s->options.pool, symbol);
	const char *known = map_get_ptr(&s->demangled, (uintptr_t)key);
	char plain[MAX_NAME_BYTES + 1];

	if (known || !symbol)
		return known;
	demangle(symbol, plain, sizeof(plain));
	return map_put_ptr(&s->demangled, (uintptr_t)key, keep_name(s, plain));
}

const char *symbolizer_demangle(struct symbolizer *s, const char *name)
{
	pthread_mutex_lock(&s->lock);
	name = plain_name(s, name);
	pthread_mutex_unlock(&s->lock);
	return name;
}

static void note_if_gone(struct code *code)
{
	if (!code->binary && !code->is_not_elf && !code->id.is_jit && code->id.path[0] == '/')
		code->problems |= 1 << PROBLEM_FILE_GONE;
}

static void load_globals(struct symbolizer *s, struct code *code)
{
	if (code->has_globals)
		return;
	code->has_globals = true;
	if (!code->segments.len && !code->variables.len) {
		if (code_binary(code, &s->options))
			binary_list_globals(code->binary, add_global, code);
		note_if_gone(code);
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
		*found = (struct global_entry){ at->start, at->end - at->start,
						(char *)plain_name(s, (const char *)at->value) };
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

static void find_lines(struct symbolizer *s, struct code *code, uint64_t address,
		       struct source_frames *frames)
{
	struct go_place go;

	code_find_source(code, &s->options, address, frames);
	if (frames->items[0].file || !function_find_go(&code->functions, address, &go))
		return;
	*frames = (struct source_frames){ .depth = 1, .lacks_inlines = go.is_inlined };
	frames->items[0] = (struct source_frame){ go.function, go.file, go.line };
}

static void describe(struct symbolizer *s, struct code *code, uint64_t offset, enum detail detail,
		     struct place *place)
{
	struct source_frames frames = { .depth = 1 };
	struct source_frame *last;
	struct function f;
	uint64_t address;
	bool has_start, is_cheap, wants_lines;

	if (!code_binary(code, &s->options) || !binary_address(code->binary, offset, &address))
		return;
	has_start = function_find(&code->functions, address, &f);
	is_cheap = !code->binary->debug_is_packaged;
	wants_lines = detail == DETAIL_SOURCE || (detail == DETAIL_OWN_SOURCE && is_cheap);
	/* DWARF can still name a function whose symbol was discarded. */
	if (wants_lines || (!f.name && is_cheap))
		find_lines(s, code, address, &frames);
	last = &frames.items[frames.depth - 1];
	last->function = f.name || !is_cheap ? f.name : last->function;
	for (const struct source_frame *frame = wants_lines ? frames.items : last; frame <= last;
	     frame++) {
		struct source_place named = { plain_name(s, frame->function) };
		char by_offset[MAX_NAME_BYTES];

		if (wants_lines)
			named = (struct source_place){ named.function, frame->file, frame->line,
						       frames.lacks_inlines ? NAME_LACKS_INLINES
									    : 0 };
		if (frame == last && !named.function && has_start) {
			snprintf(by_offset, sizeof(by_offset), "%s+0x%" PRIx64,
				 basename(code->id.path), offset - (address - f.start));
			named.function = by_offset;
			named.flags |= NAME_IS_OFFSET;
		}
		add_frame(s, place, named);
	}
}

/* A later process with the same id may have written over the map. It would differ from ours. */
static bool map_agrees_with_stored(const struct code *code)
{
	map_for_each (slot, &code->stored) {
		const struct source_place *stored = ((const struct place *)slot->ptr)->frames;
		bool is_uncertain;
		const char *name = jit_find_name(&code->jit, slot->key, &is_uncertain);

		if (!name || (name != stored->function && !is_uncertain))
			return false;
	}
	return true;
}

static void describe_jit(struct symbolizer *s, struct code *code, uint64_t offset,
			 struct place *place)
{
	bool is_uncertain = false;
	char marked[MAX_NAME_BYTES];
	const char *name;

	if (offset >= FIRST_LOAD_OFFSET && offset - FIRST_LOAD_OFFSET < code->jit.loads.len) {
		add_frame(s, place,
			  (struct source_place){
				  code->jit.loads.items[offset - FIRST_LOAD_OFFSET].name });
		return;
	}
	if (!code->tried_map || !s->options.end_realtime_ns)
		code_read_jit_map(code, &s->options);
	if (!code->tried_map)
		code->distrusts_map = !map_agrees_with_stored(code);
	code->tried_map = true;
	name = code->distrusts_map ? NULL : jit_find_name(&code->jit, offset, &is_uncertain);
	code->had_unnamed |= !name;
	if (is_uncertain)
		snprintf(marked, sizeof(marked), "%.2000s" UNCERTAIN_MARK, name);
	add_frame(s, place,
		  (struct source_place){ is_uncertain ? marked : name,
					 .flags = is_uncertain ? NAME_IS_UNCERTAIN : 0 });
}

static bool is_named(const struct place *place)
{
	const struct source_place *last = &place->frames[place->depth - 1];

	return last->function && !(last->flags & NAME_IS_OFFSET);
}

static const struct place *find_place(struct symbolizer *s, struct code *code, uint64_t offset,
				      enum detail detail)
{
	const struct place *stored = map_get_ptr(&code->stored, offset);
	union place_draft draft = { .place.depth = 0 };

	/* The file itself can only add what was not stored: lines, or a name from a debug file. */
	if (stored && (code->id.is_jit || stored->frames[0].file ||
		       (detail == DETAIL_FUNCTION && is_named(stored))))
		return stored;
	if (code->id.is_jit)
		describe_jit(s, code, offset, &draft.place);
	else
		describe(s, code, offset, detail, &draft.place);
	if (stored && !(draft.place.depth &&
			(draft.place.frames[0].file || is_named(&draft.place) > is_named(stored))))
		return stored;
	if (!draft.place.depth)
		add_frame(s, &draft.place,
			  (struct source_place){
				  code->is_kernel && s->options.same_kernel
					  ? kallsyms_find(&s->options.shared->kallsyms, offset)
					  : NULL });
	if (!code->stored.len)
		note_if_gone(code);
	return keep(s, &draft.place);
}

static void note_name(struct symbolizer *s, struct code *code, const struct source_place *frame)
{
	if (frame->flags & NAME_IS_UNCERTAIN)
		code->problems |= 1 << PROBLEM_JIT_OVERLAP;
	if (frame->function && !strcmp(frame->function, "_PyEval_EvalFrameDefault"))
		code->problems |= 1 << PROBLEM_PYTHON_UNNAMED;
	s->named_python |= frame->function && !strncmp(frame->function, "py::", 4);
}

const struct place *symbolizer_place(struct symbolizer *s, struct code *code, uint64_t offset,
				     enum detail detail)
{
	const struct place *place;

	pthread_mutex_lock(&s->lock);
	place = find_place(s, code, offset, detail);
	note_name(s, code, &place->frames[place->depth - 1]);
	pthread_mutex_unlock(&s->lock);
	return place;
}

bool symbolizer_function_start(struct symbolizer *s, struct code *code, uint64_t offset,
			       uint64_t *start)
{
	struct kallsyms *kallsyms = &s->options.shared->kallsyms;
	struct function f;
	uint64_t address;
	bool found;

	pthread_mutex_lock(&s->lock);
	if (code->is_kernel) {
		found = s->options.same_kernel && kallsyms_find(kallsyms, offset);
		*start = kallsyms->start;
	} else {
		found = code_binary(code, &s->options) &&
			binary_address(code->binary, offset, &address) &&
			function_find(&code->functions, address, &f);
		*start = found ? offset - (address - f.start) : 0;
	}
	pthread_mutex_unlock(&s->lock);
	return found;
}

uint64_t symbolizer_jit_offset(struct symbolizer *s, struct code *code, uint64_t address,
			       uint64_t realtime_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
	const struct jit_load *load;

	pthread_mutex_lock(&s->lock);
	if (!code->dump_checked_ns ||
	    (!s->options.end_realtime_ns && now - code->dump_checked_ns >= DUMP_INTERVAL_NS)) {
		code_read_jit_dump(code, &s->options);
		code->dump_checked_ns = now;
	}
	load = jit_find_load(&code->jit, address, realtime_ns);
	if (load)
		address = FIRST_LOAD_OFFSET + (load - code->jit.loads.items);
	pthread_mutex_unlock(&s->lock);
	return address;
}

static bool has_any_in(const struct range_list *points, uint64_t start, uint64_t size)
{
	const struct address_range *last = range_list_floor(points, start + size - 1);

	return last && last->start >= start;
}

void symbolizer_list_loads(struct symbolizer *s, struct code *code, const uint64_t *offsets,
			   size_t count, jit_load_fn *take, void *context)
{
	struct range_list points = { 0 };

	pthread_mutex_lock(&s->lock);
	code_read_jit_dump(code, &s->options);
	for (size_t i = 0; i < count && code->jit.loads.len; i++)
		range_list_add(&points, offsets[i], 1, 0);
	range_list_sort(&points);
	array_for_each (load, &code->jit.loads) {
		if (has_any_in(&points, load->start, load->size) ||
		    has_any_in(&points, FIRST_LOAD_OFFSET + (load - code->jit.loads.items), 1))
			take(context, load);
	}
	pthread_mutex_unlock(&s->lock);
	array_free(&points);
}

const struct cfi_rule *symbolizer_rule(struct symbolizer *s, struct code *code, uint64_t offset)
{
	struct cfi_rule *rule;

	pthread_mutex_lock(&s->lock);
	rule = map_get_ptr(&code->rules, offset);
	if (!rule && code_binary(code, &s->options) && (rule = rule_find(&code->functions, offset)))
		map_put_ptr(&code->rules, offset, rule);
	note_if_gone(code);
	pthread_mutex_unlock(&s->lock);
	return rule;
}

/* Returns the problem that a JIT without any names has, as a bit, if @path is a known runtime. */
static unsigned int runtime_problem(const char *path)
{
	if (!fnmatch("@(node|nodejs|libnode.so*)", basename(path), FNM_EXTMATCH))
		return 1 << PROBLEM_NODE_UNNAMED;
	return strcmp(basename(path), "libjvm.so") ? 0 : 1 << PROBLEM_JAVA_UNNAMED;
}

void symbolizer_warn(const struct symbolizer *s)
{
	unsigned int runtimes = 0, solved = s->named_python << PROBLEM_PYTHON_UNNAMED;
	struct problems problems = { 0 };

	map_for_each (slot, &s->codes)
		runtimes |= runtime_problem(((const struct code *)slot->ptr)->id.path);
	map_for_each (slot, &s->codes) {
		const struct code *code = slot->ptr;
		bool is_nameless = code->had_unnamed && !code->stored.len && !code->jit.map.root &&
				   !code->jit.loads.len;

		problems_add(&problems, code->problems & ~solved, code->id.path);
		if (is_nameless && code->id.jit_dump_path)
			problems_add(&problems, 1 << PROBLEM_JIT_DUMP_GONE, code->id.jit_dump_path);
		else if (is_nameless)
			problems_add(&problems, runtimes, code->id.path);
	}
	problems_warn(&problems);
}
