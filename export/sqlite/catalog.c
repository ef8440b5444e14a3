#include "export/sqlite/catalog.h"

#include <inttypes.h>

#define MAX_CACHED_STACK_BYTES (16 * MIB)

/* What the pool, the two maps and malloc() spend on a key. */
#define KEY_OVERHEAD_BYTES 128

void catalog_init(struct catalog *c, struct database *db, const struct export_job *job)
{
	*c = (struct catalog){
		.db = db,
		.r = job->analysis->r,
		.filter = job->filter,
		.resolver.analysis = job->analysis,
		.thread_row = database_insert(db, "threads"),
		.frame_row = database_insert(db, "frames"),
		.object_row = database_insert(db, "objects"),
		.stack_row = database_insert(db, "stacks"),
		.stack_frame_row = database_insert(db, "stack_frames"),
		.find_stack = database_prepare(db, "SELECT id FROM stacks WHERE frame_ids = ?"),
	};
}

static void forget_stacks(struct catalog *c)
{
	intern_free(&c->stack_keys);
	map_free(&c->stack_ids);
	c->stack_bytes = 0;
}

void catalog_fini(struct catalog *c)
{
	forget_stacks(c);
	resolver_free(&c->resolver);
	intern_free(&c->keys);
	map_free(&c->thread_ids);
	map_free(&c->frame_ids);
	map_free(&c->object_ids);
	array_free(&c->words);
}

/* Adds the row, with the next id, and remembers that id under @key. */
static uint64_t add(struct insert *row, struct map *ids, uint64_t key)
{
	set_count(row, "id", ids->len + 1);
	insert_row(row);
	map_put(ids, key, ids->len + 1);
	return ids->len;
}

uint64_t catalog_thread(struct catalog *c)
{
	const struct identity *who = &c->resolver.who;
	const uint64_t parts[] = { (uint64_t)who->pid << 32 | who->tid, (uintptr_t)who->comm,
				   (uintptr_t)who->program };
	uintptr_t key = (uintptr_t)intern(&c->keys, parts, sizeof(parts));
	uint64_t id = map_get(&c->thread_ids, key);

	if (id)
		return id;
	set_count(c->thread_row, "pid", who->pid);
	set_count(c->thread_row, "tid", who->tid);
	set_text(c->thread_row, "comm", who->comm);
	set_text(c->thread_row, "program", who->program ? who->program->name : NULL);
	if (who->program && who->program->born > c->r->meta.start.time)
		set_time(c->thread_row, "forked", c, who->program->born);
	return add(c->thread_row, &c->thread_ids, key);
}

/* All unmapped addresses are one frame: a bad frame pointer can make any number of them. */
static uint64_t frame_at(struct catalog *c, const struct location *l, const struct place *place,
			 size_t index)
{
	const uint64_t parts[] = { (uintptr_t)l->code, (uintptr_t)l->dso, l->code ? l->offset : 0,
				   index };
	uintptr_t key = (uintptr_t)intern(&c->keys, parts, sizeof(parts));
	const struct source_place *source = &place->frames[index];
	uint64_t id = map_get(&c->frame_ids, key);

	if (id)
		return id;
	set_text(c->frame_row, "sym", source->function);
	set_text(c->frame_row, "dso", l->dso);
	set_count(c->frame_row, "offset", l->code ? location_offset(l) : UNKNOWN);
	set_text(c->frame_row, "file", source->file);
	set_count(c->frame_row, "line", source->line ? source->line : UNKNOWN);
	set_count(c->frame_row, "inlined", index + 1 < place->depth);
	return add(c->frame_row, &c->frame_ids, key);
}

uint64_t catalog_frame(struct catalog *c, const struct location *l)
{
	const struct place *place = resolver_place(&c->resolver, l, DETAIL_SOURCE);

	return frame_at(c, l, place, place->depth - 1);
}

static uint64_t find_or_add_stack(struct catalog *c)
{
	struct buffer list = { 0 };
	uint64_t id;

	c->words.len = 0;
	array_for_each (l, &c->resolver.stack) {
		const struct place *place = resolver_place(&c->resolver, l, DETAIL_SOURCE);

		for (size_t i = 0; i < place->depth; i++)
			*array_push(&c->words) = frame_at(c, l, place, i);
	}
	array_for_each (frame, &c->words)
		buffer_printf(&list, "%c%" PRIu64, list.len ? ',' : '[', *frame);
	buffer_append(&list, "]", 1);
	id = database_find(c->db, c->find_stack, buffer_string(&list));
	if (!id) {
		set_text(c->stack_row, "frame_ids", buffer_string(&list));
		id = insert_row(c->stack_row);
		for (size_t depth = 0; depth < c->words.len; depth++) {
			set_count(c->stack_frame_row, "stack_id", id);
			set_count(c->stack_frame_row, "depth", depth);
			set_count(c->stack_frame_row, "frame_id", c->words.items[depth]);
			insert_row(c->stack_frame_row);
		}
	}
	buffer_free(&list);
	return id;
}

uint64_t catalog_stack(struct catalog *c)
{
	size_t bytes = c->resolver.stack.len * 2 * sizeof(uint64_t);
	uintptr_t key;
	uint64_t id;

	if (!bytes)
		return UNKNOWN;
	if (c->stack_bytes > MAX_CACHED_STACK_BYTES)
		forget_stacks(c);
	c->words.len = 0;
	array_for_each (l, &c->resolver.stack) {
		*array_push(&c->words) = (uintptr_t)l->code;
		*array_push(&c->words) = l->offset;
	}
	key = (uintptr_t)intern(&c->stack_keys, c->words.items, bytes);
	id = map_get(&c->stack_ids, key);
	if (!id && (id = find_or_add_stack(c))) {
		map_put(&c->stack_ids, key, id);
		c->stack_bytes += bytes + KEY_OVERHEAD_BYTES;
	}
	return id;
}

uint64_t catalog_client_stack(struct catalog *c, const struct client_record *r)
{
	resolver_take_frames(&c->resolver, r);
	return catalog_stack(c);
}

uint64_t catalog_object(struct catalog *c, const struct item *item)
{
	const struct origin *origin = item->object.origin;
	const uint64_t parts[] = { (uintptr_t)origin, c->resolver.who.pid };
	uintptr_t key;
	uint64_t id;

	if (!origin)
		return UNKNOWN;
	/* A forked child has its parent's blocks. */
	key = (uintptr_t)intern(&c->keys, parts, sizeof(parts));
	id = map_get(&c->object_ids, key);
	if (id)
		return id;
	set_count(c->object_row, "pid", c->resolver.who.pid);
	set_text(c->object_row, "name", origin->label);
	set_text(c->object_row, "kind", object_kind_names[origin->kind]);
	set_text(c->object_row, "site", origin->site);
	return add(c->object_row, &c->object_ids, key);
}
