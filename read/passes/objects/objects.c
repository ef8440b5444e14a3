#include "read/passes/objects/objects.h"

#include <xxhash.h>

#include "read/passes/objects/blocks.h"
#include "read/passes/objects/globals.h"
#include "read/passes/objects/sites.h"

#define MAX_CALLS 4096

/* What is cached about one program in one process. */
struct process {
	struct map sites; /* by a stack's hash */
	uint64_t id;
};

/* An allocator call in progress. Its block is live only once it has returned. */
struct call {
	uint32_t pid, tid;
	uint64_t kind, exit;
	bool frees;
	struct object object;
};

struct objects {
	struct resolver resolver;
	struct map processes; /* by program */
	struct image_cache images;
	struct map origins;
	bool shares_origins; /* among processes, so that a live recording does not pile them up */
	struct live_blocks blocks;
	struct map losses; /* by pid, to the start of its first loss */
	ARRAY(struct call) calls;
	uint64_t first_exit, serials;
};

static uint64_t first_loss(const struct client_account *a)
{
	if (a->invalid || a->bad_times)
		return 1;
	return a->gaps.len ? MAX(a->gaps.items[0].start, 1) : UINT64_MAX;
}

void objects_refresh(struct objects *o)
{
	const struct recording *r = o->resolver.analysis->r;

	array_for_each (index, &r->lossy_clients) {
		const struct client_account *client = &r->clients.items[*index];
		uint64_t known = map_get(&o->losses, client->pid);

		if (client->source == SOURCE_ALLOC || (client->types & 1U << CLIENT_ALLOC))
			map_put(&o->losses, client->pid,
				MIN(first_loss(client), known ? known : UINT64_MAX));
	}
}

struct objects *objects_new(const struct analysis *a)
{
	struct objects *o = xcalloc(1, sizeof(*o));

	o->resolver.analysis = a;
	o->blocks.page_bytes = recording_page_bytes(a->r);
	o->shares_origins = a->r->live;
	objects_refresh(o);
	return o;
}

static void free_process(void *process)
{
	map_free(&((struct process *)process)->sites);
	free(process);
}

void objects_forget(struct objects *o, const struct map *pids)
{
	resolver_forget(&o->resolver);
	map_free_with(&o->processes, free_process);
	map_for_each (slot, pids) {
		live_blocks_forget(&o->blocks, slot->key);
		map_remove(&o->losses, slot->key);
	}
}

void objects_free(struct objects *o)
{
	if (!o)
		return;
	map_free_with(&o->processes, free_process);
	image_cache_free(&o->images);
	map_free_values(&o->origins);
	live_blocks_free(&o->blocks);
	map_free(&o->losses);
	array_free(&o->calls);
	resolver_free(&o->resolver);
	free(o);
}

static struct process *enter(struct objects *o, uint32_t pid, uint32_t tid, uint64_t time)
{
	const struct identity *who = &o->resolver.who;
	struct process *p;

	resolver_enter_thread(&o->resolver, pid, tid, time);
	p = map_find_or_add(&o->processes, who->program ? (uintptr_t)who->program : pid,
			    sizeof(*p));
	if (!p->id)
		p->id = ++o->serials;
	return p;
}

/* Returns the blocks of a process, marked as uncertain if it has lost records by @time. */
static struct process_blocks *blocks_at(struct objects *o, uint32_t pid, uint64_t time)
{
	struct process_blocks *blocks = live_blocks_of(&o->blocks, pid);
	uint64_t loss = map_get(&o->losses, pid);

	blocks->is_uncertain |= (loss && loss <= time) || o->resolver.analysis->r->damaged_chunks;
	return blocks;
}

static const char *keep(struct objects *o, const char *prefix, const char *text)
{
	char *whole = xasprintf("%s%s", prefix, text);
	const char *kept =
		symbolizer_intern(o->resolver.analysis->symbolizer, whole, strlen(whole));

	free(whole);
	return kept;
}

/* @name and @site are constants or interned. @mark tells apart origins that are otherwise equal. */
static struct origin *origin_for(struct objects *o, const struct process *p, enum object_kind kind,
				 const char *prefix, const char *name, const char *site,
				 uint64_t mark)
{
	uint64_t identity[] = { o->shares_origins ? 0 : p->id, kind, (uintptr_t)name,
				(uintptr_t)site, o->shares_origins ? 0 : mark };
	struct origin *origin = map_find_or_add(
		&o->origins, XXH3_64bits(identity, sizeof(identity)), sizeof(*origin));

	if (!origin->label)
		*origin = (struct origin){ kind, keep(o, prefix, name), site };
	return origin;
}

static const char *find_site(struct objects *o, struct process *p, const struct client_record *r)
{
	const struct mapping *leaf =
		r->frame_count ? resolver_locate(&o->resolver, r->frames[0]).mapping : NULL;
	/* The same addresses can be another library's code later. */
	uint64_t key = XXH3_64bits_withSeed(r->frames, r->frame_count * sizeof(*r->frames),
					    leaf ? (uintptr_t)leaf->file + leaf->start : 0);
	const char *site = map_get_ptr(&p->sites, key);

	if (!site && (site = site_of(&o->resolver, r)))
		map_put_ptr(&p->sites, key, site);
	return site;
}

static struct origin *origin_of(struct objects *o, struct process *p, const struct client_record *r)
{
	const char *site = r->alloc.call == CALL_STACK ? NULL : find_site(o, p, r);
	const char *name = r->text_bytes ? keep(o, "", r->text) : site ? site : "[unknown]";

	if (r->alloc.call == CALL_STACK)
		return origin_for(o, p, OBJECT_STACK, "", "thread stack", NULL, 0);
	if (r->alloc.call == CALL_NAMED)
		return origin_for(o, p, OBJECT_NAMED, "", name, site, 0);
	if (r->alloc.call == CALL_MANAGED)
		return origin_for(o, p, OBJECT_MANAGED, "managed ", name, site, 0);
	if (call_is_mapping(r->alloc.call))
		return origin_for(o, p, OBJECT_MMAP, "mmap ", name, site, 0);
	return origin_for(o, p, OBJECT_HEAP, "heap ", name, site, 0);
}

static void complete(struct objects *o, const struct call *c)
{
	if (!c->frees)
		live_blocks_add(&o->blocks, c->pid, c->tid, c->kind, &c->object);
}

static void complete_calls_before(struct objects *o, uint64_t time)
{
	size_t kept = 0;

	o->first_exit = UINT64_MAX;
	array_for_each (c, &o->calls) {
		if (c->exit < time) {
			complete(o, c);
			continue;
		}
		o->first_exit = MIN(o->first_exit, c->exit);
		o->calls.items[kept++] = *c;
	}
	o->calls.len = kept;
}

static void begin_call(struct objects *o, const struct item *item)
{
	const struct client_record *r = item->client;
	struct call c = { r->pid,
			  r->tid,
			  r->alloc.call,
			  r->time + r->alloc.duration,
			  r->type == CLIENT_FREE,
			  item->object };

	if (!r->alloc.duration || o->calls.len >= MAX_CALLS) {
		complete(o, &c);
		return;
	}
	*array_push(&o->calls) = c;
	o->first_exit = MIN(o->first_exit, c.exit);
}

static void take_alloc(struct objects *o, struct item *item)
{
	const struct client_record *r = item->client;
	struct origin *origin = origin_of(o, enter(o, r->pid, r->tid, r->time), r);
	uint64_t size = live_blocks_size(&o->blocks, r);

	if (r->values[ALLOC_UNCERTAIN_AT])
		live_blocks_of(&o->blocks, r->pid)->is_uncertain = true;
	origin->blocks++;
	origin->bytes = range_end(origin->bytes, size);
	item->object = (struct object){ origin, ++o->serials, r->alloc.address, size };
	begin_call(o, item);
}

/* The kernel also reports a mapping that merely changes or merges, and that keeps its file. */
static bool is_replaced(const struct space *space, uint64_t address, uint64_t time)
{
	struct space_cache cache;
	const struct mapping *before = space_search(space, address, time - 1, &cache);
	const struct mapping *after = space_search(space, address, time, &cache);

	return after && after->file->kind != MAPPING_ANONYMOUS &&
	       (!before || before->file != after->file);
}

/* shmat(), the dynamic linker and raw system calls can map a file where the hooks saw a mapping. */
static void end_replaced_mappings(struct objects *o, const struct sideband *s, uint64_t time)
{
	struct process_blocks *blocks = map_get_ptr(&o->blocks.processes, s->pid);
	uint64_t end = range_end(s->start, s->len);
	const struct space *space;

	if (!blocks || !blocks->layers[LAYER_MAPPINGS] || !s->len)
		return;
	resolver_enter_thread(&o->resolver, s->pid, s->tid, time);
	space = identity_space(&o->resolver.who);
	if (is_replaced(space, s->start, time) && is_replaced(space, end - 1, time))
		extents_clear(&blocks->layers[LAYER_MAPPINGS], s->start, end, true);
}

static void take_sideband(struct objects *o, const struct item *item)
{
	const struct identity *who = &o->resolver.who;
	struct process *p;
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	if (s.type == PERF_RECORD_MMAP2) {
		if (!item->from_proc)
			end_replaced_mappings(o, &s, item->time);
		return;
	}
	if (s.type == PERF_RECORD_FORK)
		blocks_at(o, s.parent_pid, item->time);
	live_blocks_take_sideband(&o->blocks, &s, item->from_proc);
	p = enter(o, s.pid, s.tid, item->time - s.exec);
	if ((s.exec || s.type == PERF_RECORD_EXIT) && who->program &&
	    who->program->until <= item->time) {
		live_blocks_forget(&o->blocks, s.pid);
		map_free(&p->sites);
		image_cache_drop(&o->images, identity_space(who));
	}
}

static bool find_in(const struct process_blocks *blocks, enum layer layer, uint64_t address,
		    struct object *out)
{
	const struct extent *e = extents_find(blocks->layers[layer], address);

	if (e)
		*out = e->object;
	return e;
}

/* A realloc() is a call that frees and then one that allocates, and the second counts. */
static bool find_call(const struct objects *o, struct item *sample)
{
	for (size_t i = o->calls.len; i--;) {
		if (o->calls.items[i].tid == sample->tid && o->calls.items[i].pid == sample->pid) {
			sample->object = o->calls.items[i].object;
			return true;
		}
	}
	return false;
}

static bool find_global(struct objects *o, struct process *p, uint64_t address,
			const struct mapping *m, struct object *out)
{
	struct origin *origin;
	struct global g;

	if (!global_find(&o->resolver, &o->images, address, m, &g))
		return false;
	origin = origin_for(o, p, OBJECT_GLOBAL, g.name ? "global " : "globals of ",
			    g.name ? g.name : basename(g.dso), NULL, g.address);
	origin->blocks = 1;
	origin->bytes = g.size;
	*out = (struct object){ origin, (uintptr_t)origin, g.address, g.size };
	return true;
}

static struct object object_of_mapping(struct objects *o, struct process *p,
				       const struct mapping *m)
{
	const char *path = m ? m->file->path : "";
	bool is_stack = !strcmp(path, "[stack]");
	struct origin *origin;

	if (!m)
		return (struct object){ 0 };
	path = is_stack ? "main stack" : strcmp(path, "//anon") ? path : "[anon]";
	origin = origin_for(o, p, is_stack ? OBJECT_STACK : OBJECT_MAPPING, "", path, NULL, 0);
	return (struct object){ origin, (uintptr_t)origin, m->start, m->end - m->start };
}

static void charge_sample(struct objects *o, struct item *item)
{
	const struct process_blocks *blocks = blocks_at(o, item->pid, item->time);
	uint64_t address = item->sample.addr;
	struct object *out = &item->object;

	if (!find_call(o, item) && !find_in(blocks, LAYER_NAMED, address, out) &&
	    !find_in(blocks, LAYER_BLOCKS, address, out)) {
		struct process *p = enter(o, item->pid, item->tid, item->time);
		const struct mapping *m = resolver_data(&o->resolver, item);

		if (!find_global(o, p, address, m, out) &&
		    !find_in(blocks, LAYER_MAPPINGS, address, out))
			*out = object_of_mapping(o, p, m);
	}
	item->uncertain = blocks->is_uncertain;
}

static void charge_gpu_record(struct objects *o, struct item *item, uint64_t address)
{
	const struct process_blocks *blocks = blocks_at(o, item->pid, item->time);

	/* The driver moves whole pages, and rounds an allocation's last block up. */
	if (!find_in(blocks, LAYER_BLOCKS, address, &item->object) &&
	    !find_in(blocks, LAYER_NAMED, address, &item->object) &&
	    find_in(blocks, LAYER_BLOCKS, address & -(2 * MIB), &item->object) &&
	    item->object.origin->kind != OBJECT_MANAGED)
		item->object = (struct object){ 0 };
	item->uncertain = blocks->is_uncertain;
}

void objects_take(struct objects *o, struct item *item)
{
	int type = item->client ? item->client->type : 0;

	/* A block may be freed at the very nanosecond at which its allocation returned. */
	if (item->time + (type == CLIENT_FREE) > o->first_exit)
		complete_calls_before(o, item->time + (type == CLIENT_FREE));
	if (type == CLIENT_ALLOC)
		take_alloc(o, item);
	else if (type == CLIENT_FREE && live_blocks_remove(&o->blocks, item->client, &item->object))
		begin_call(o, item);
	else if (type == CLIENT_UM || type == CLIENT_ADVICE)
		charge_gpu_record(o, item,
				  type == CLIENT_UM ? item->client->um.address
						    : item->client->advice.address);
	else if (item->type == ITEM_SIDEBAND)
		take_sideband(o, item);
	else if (item->type == ITEM_SAMPLE && item_has_data_address(item, o->resolver.analysis->r))
		charge_sample(o, item);
}
