#include "read/passes/objects/objects.h"

#include <xxhash.h>

#include "read/passes/objects/extents.h"
#include "read/passes/objects/globals.h"
#include "read/passes/objects/sites.h"

#define MAX_CALLS 4096

struct process {
	struct extents *layers[LAYERS];
	struct images images;
	struct map sites;	 /* by a stack's hash */
	uint64_t uncertain_from; /* records about it are missing from then on */
	uint64_t id;
	uint32_t pid;
};

/* An allocator call in progress. Its block is live only once it has returned. */
struct call {
	struct process *process;
	uint32_t tid;
	uint64_t exit;
	enum layer layer; /* LAYERS for a call that frees */
	struct object object;
};

struct objects {
	struct resolver resolver;
	struct map processes; /* by program */
	struct map origins;
	struct map stacks; /* by tid, to an address in its stack */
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
	array_for_each (client, &o->resolver.analysis->r->clients) {
		uint64_t known = map_get(&o->losses, client->pid);

		if (client->source == SOURCE_ALLOC || (client->types & 1U << CLIENT_ALLOC))
			map_put(&o->losses, client->pid,
				MIN(first_loss(client), known ? known : UINT64_MAX));
	}
	for (size_t i = 0; i < o->processes.cap; i++) {
		struct process *p = (struct process *)o->processes.slots[i].value;

		if (!p)
			continue;
		p->images.mappings.len = 0;
		p->images.listed = false;
		if (map_get(&o->losses, p->pid))
			p->uncertain_from = MIN(p->uncertain_from, map_get(&o->losses, p->pid));
	}
}

struct objects *objects_new(const struct analysis *a)
{
	struct objects *o = xcalloc(1, sizeof(*o));

	o->resolver.analysis = a;
	objects_refresh(o);
	return o;
}

static void empty_process(struct process *p)
{
	for (int layer = 0; layer < LAYERS; layer++) {
		extents_release(p->layers[layer]);
		p->layers[layer] = NULL;
	}
	array_free(&p->images.mappings);
	p->images.listed = false;
	map_free(&p->sites);
}

void objects_free(struct objects *o)
{
	if (!o)
		return;
	for (size_t i = 0; i < o->processes.cap; i++) {
		if (o->processes.slots[i].value)
			empty_process((struct process *)o->processes.slots[i].value);
	}
	map_free_values(&o->processes);
	map_free_values(&o->origins);
	map_free(&o->stacks);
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
	if (!p->id) {
		p->id = ++o->serials;
		p->pid = pid;
		p->uncertain_from =
			map_get(&o->losses, pid) ? map_get(&o->losses, pid) : UINT64_MAX;
		if (o->resolver.analysis->r->damaged_chunks)
			p->uncertain_from = 0;
	}
	return p;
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
	uint64_t identity[] = { p->id, kind, (uintptr_t)name, (uintptr_t)site, mark };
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
	const char *site = (const char *)map_get(&p->sites, key);

	if (!site && (site = site_of(&o->resolver, r)))
		map_put(&p->sites, key, (uintptr_t)site);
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

static uint64_t end_of(uint64_t address, uint64_t size)
{
	return address + MIN(size, UINT64_MAX - address);
}

static void complete(const struct call *c)
{
	if (c->layer != LAYERS)
		extents_put(&c->process->layers[c->layer],
			    &(struct extent){ c->object.address,
					      end_of(c->object.address, c->object.size),
					      c->object },
			    c->layer == LAYER_MAPPINGS);
}

static void complete_calls_before(struct objects *o, uint64_t time)
{
	size_t kept = 0;

	o->first_exit = UINT64_MAX;
	array_for_each (c, &o->calls) {
		if (c->exit < time) {
			complete(c);
			continue;
		}
		o->first_exit = MIN(o->first_exit, c->exit);
		o->calls.items[kept++] = *c;
	}
	o->calls.len = kept;
}

static void begin_call(struct objects *o, const struct call *c, bool lasts)
{
	if (!lasts || o->calls.len >= MAX_CALLS) {
		complete(c);
		return;
	}
	*array_push(&o->calls) = *c;
	o->first_exit = MIN(o->first_exit, c->exit);
}

/* The kernel maps whole pages. */
static uint64_t size_of(const struct objects *o, const struct client_record *r)
{
	uint64_t page = recording_page_bytes(o->resolver.analysis->r);
	bool paged = r->alloc.call == CALL_MMAP || r->alloc.call == CALL_MREMAP;

	return paged ? end_of(r->alloc.size, page - 1) / page * page : r->alloc.size;
}

static void take_alloc(struct objects *o, struct item *item)
{
	const struct client_record *r = item->client;
	struct process *p = enter(o, r->pid, r->tid, r->time);
	struct origin *origin = origin_of(o, p, r);

	if (r->values[ALLOC_UNCERTAIN_AT])
		p->uncertain_from = 0;
	origin->blocks++;
	origin->bytes = end_of(origin->bytes, size_of(o, r));
	item->object = (struct object){ origin, ++o->serials, r->alloc.address, size_of(o, r) };
	if (r->alloc.call == CALL_STACK && r->alloc.address)
		map_put(&o->stacks, r->tid, r->alloc.address);
	begin_call(o,
		   &(struct call){ p, r->tid, r->time + r->alloc.duration, layer_of(r->alloc.call),
				   item->object },
		   r->alloc.duration);
}

static void take_free(struct objects *o, struct item *item)
{
	const struct client_record *r = item->client;
	struct process *p = enter(o, r->pid, r->tid, r->time);
	enum layer layer = layer_of(r->alloc.call);
	const struct extent *e = extents_find(p->layers[layer], r->alloc.address);

	if (e && (layer == LAYER_MAPPINGS || e->start == r->alloc.address)) {
		item->object = e->object;
		begin_call(
			o,
			&(struct call){ p, r->tid, r->time + r->alloc.duration, LAYERS, e->object },
			r->alloc.duration);
	}
	if (layer == LAYER_MAPPINGS || item->object.origin)
		extents_clear(&p->layers[layer], r->alloc.address,
			      end_of(r->alloc.address, MAX(size_of(o, r), 1)),
			      layer == LAYER_MAPPINGS);
}

static void take_fork(struct objects *o, const struct sideband *s, uint64_t time)
{
	struct process *parent = enter(o, s->parent_pid, s->parent_tid, time);
	struct process *child = enter(o, s->pid, s->tid, time);

	if (child == parent)
		return;
	empty_process(child);
	for (int layer = 0; layer < LAYERS; layer++)
		child->layers[layer] = extents_share(parent->layers[layer]);
	if (parent->uncertain_from <= time)
		child->uncertain_from = time;
}

/* The C library unmaps or reuses a thread's stack without a call that the hooks see. */
static void take_exit(struct objects *o, const struct sideband *s, uint64_t time)
{
	struct process *p = enter(o, s->pid, s->tid, time);
	uint64_t stack = map_get(&o->stacks, s->tid);
	const struct extent *e = stack ? extents_find(p->layers[LAYER_MAPPINGS], stack) : NULL;

	if (stack)
		map_remove(&o->stacks, s->tid);
	if (e && e->object.origin->kind == OBJECT_STACK)
		extents_clear(&p->layers[LAYER_MAPPINGS], e->start, e->end, true);
	if (o->resolver.who.program && o->resolver.who.program->until <= time)
		empty_process(p);
}

static void take_sideband(struct objects *o, const struct item *item)
{
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	if (s.type == PERF_RECORD_FORK && s.pid == s.tid)
		take_fork(o, &s, item->time);
	else if (s.type == PERF_RECORD_EXIT)
		take_exit(o, &s, item->time);
	else if (s.type == PERF_RECORD_COMM && s.exec)
		empty_process(enter(o, s.pid, s.tid, item->time - 1));
}

static bool find_in(const struct process *p, enum layer layer, uint64_t address, struct object *out)
{
	const struct extent *e = extents_find(p->layers[layer], address);

	if (e)
		*out = e->object;
	return e;
}

/* A realloc() is a call that frees and then one that allocates, and the second counts. */
static bool find_call(const struct objects *o, const struct process *p, uint32_t tid,
		      struct object *out)
{
	for (size_t i = o->calls.len; i--;) {
		if (o->calls.items[i].tid == tid && o->calls.items[i].process == p) {
			*out = o->calls.items[i].object;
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

	if (!global_find(&o->resolver, &p->images, address, m, &g))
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
	struct process *p = enter(o, item->sample.pid, item->sample.tid, item->time);
	uint64_t address = item->sample.addr;
	struct object *out = &item->object;

	if (!find_call(o, p, item->sample.tid, out) && !find_in(p, LAYER_NAMED, address, out) &&
	    !find_in(p, LAYER_BLOCKS, address, out)) {
		const struct mapping *m = resolver_data(&o->resolver, item);

		if (!find_global(o, p, address, m, out) &&
		    !find_in(p, LAYER_MAPPINGS, address, out))
			*out = object_of_mapping(o, p, m);
	}
	item->uncertain = item->time >= p->uncertain_from;
}

static void charge_gpu_record(struct objects *o, struct item *item, uint64_t address)
{
	struct process *p = enter(o, item->client->pid, item->client->pid, item->time);

	/* The driver moves whole pages, and rounds an allocation's last block up. */
	if (!find_in(p, LAYER_BLOCKS, address, &item->object) &&
	    !find_in(p, LAYER_NAMED, address, &item->object) &&
	    find_in(p, LAYER_BLOCKS, address & -(2 * MIB), &item->object) &&
	    item->object.origin->kind != OBJECT_MANAGED)
		item->object = (struct object){ 0 };
	item->uncertain = item->time >= p->uncertain_from;
}

void objects_take(struct objects *o, struct item *item)
{
	int type = item->client ? item->client->type : 0;

	/* A block may be freed at the very nanosecond at which its allocation returned. */
	if (item->time + (type == CLIENT_FREE) > o->first_exit)
		complete_calls_before(o, item->time + (type == CLIENT_FREE));
	if (type == CLIENT_ALLOC)
		take_alloc(o, item);
	else if (type == CLIENT_FREE)
		take_free(o, item);
	else if (type == CLIENT_UM || type == CLIENT_ADVICE)
		charge_gpu_record(o, item,
				  type == CLIENT_UM ? item->client->um.address
						    : item->client->advice.address);
	else if (item->type == ITEM_SIDEBAND)
		take_sideband(o, item);
	else if (item->type == ITEM_SAMPLE && item_has_data_address(item, o->resolver.analysis->r))
		charge_sample(o, item);
}
