#include "report/heap/collect.h"

#include <xxhash.h>

#include "read/passes/objects/extents.h"
#include "read/timeline.h"

/* A holder stands for the blocks that one stack allocated in one program. */
struct holder {
	struct heap_site *site;
	struct heap_stack *stack;
	const struct program *program;
	uint64_t bytes, blocks; /* These are live. */
	uint64_t changed_at, bytes_at_peak;
};

struct process {
	const struct program *program;
	struct map holders; /* It is keyed by the hash of a stack. */
};

struct collector {
	struct heap_usage *usage;
	heap_size_fn *take_size; /* It may be NULL. */
	void *context;
	struct resolver resolver;
	struct map processes; /* It is keyed by pid. */
	struct map blocks;    /* It maps the serial of a block to its holder. */
	struct map newest; /* It maps a tid to the serial of the block that its last call made. */
	ARRAY(struct holder *) holders;
	uint64_t bytes, peak_bytes, peak_time;
	uint64_t changes, peak_at; /* The changes of @bytes are numbered. */
};

static void add(struct collector *c, const struct holder *h, enum heap_measure m, uint64_t amount)
{
	h->stack->sums[m] = range_end(h->stack->sums[m], amount);
	h->site->sums[m] = range_end(h->site->sums[m], amount);
	c->usage->sums[m] = range_end(c->usage->sums[m], amount);
}

/* A holder that has not changed since the peak still has what it had then. */
static void settle(const struct collector *c, struct holder *h)
{
	if (h->changed_at <= c->peak_at)
		h->bytes_at_peak = h->bytes;
}

static void set_bytes(struct collector *c, struct holder *h, uint64_t bytes)
{
	settle(c, h);
	c->bytes += bytes - h->bytes;
	h->bytes = bytes;
	h->changed_at = ++c->changes;
}

/* A later part begins with calls from before its start, which only restate the heap. */
static bool is_carried(const struct collector *c, uint64_t time)
{
	return time < c->resolver.analysis->r->meta.start.time;
}

static void check_peak(struct collector *c, uint64_t time)
{
	if (c->take_size)
		c->take_size(c->context, time, c->bytes);
	if (c->bytes <= c->peak_bytes || is_carried(c, time))
		return;
	c->peak_bytes = c->bytes;
	c->peak_at = c->changes;
	c->peak_time = time;
}

/* An exec discards the heap on purpose, so only an exit leaks. */
static void end_process(struct collector *c, struct process *p, bool leaks)
{
	map_for_each (slot, &p->holders) {
		struct holder *h = slot->ptr;

		if (leaks) {
			add(c, h, HEAP_LEAKED_BYTES, h->bytes);
			add(c, h, HEAP_LEAKED_BLOCKS, h->blocks);
		}
		set_bytes(c, h, 0);
		h->blocks = 0;
	}
	map_free(&p->holders);
	free(p);
}

static struct heap_site *site_named(struct heap_usage *u, const char *name)
{
	struct heap_site *site = map_find_or_add(&u->sites, (uintptr_t)name, sizeof(*site));

	site->name = name;
	return site;
}

static struct holder *holder_of(struct collector *c, const struct item *item)
{
	const struct client_record *r = item->client;
	struct process *p = map_find_or_add(&c->processes, item->pid, sizeof(*p));
	uint64_t key = XXH3_64bits_withSeed(r->frames, r->frame_count * sizeof(*r->frames),
					    (uintptr_t)item->object.origin);
	struct holder *h = map_get_ptr(&p->holders, key);
	const struct cpu_stack *stack;

	if (h)
		return h;
	h = *array_push(&c->holders) = map_put_ptr(&p->holders, key, xcalloc(1, sizeof(*h)));
	stack = cpu_stack_of_call(&c->resolver, r);
	h->program = p->program = c->resolver.who.program;
	h->site = site_named(c->usage, item->object.origin->site);
	h->stack = map_find_or_add(&h->site->stacks, (uintptr_t)stack, sizeof(*h->stack));
	h->stack->stack = stack;
	return h;
}

static void take_alloc(struct collector *c, const struct item *item)
{
	struct holder *h = holder_of(c, item);

	map_put_ptr(&c->blocks, item->object.serial, h);
	h->blocks++;
	set_bytes(c, h, range_end(h->bytes, item->object.size));
	if (is_carried(c, item->time))
		return;
	check_peak(c, item->time);
	map_put(&c->newest, item->tid, item->object.serial);
	add(c, h, HEAP_ALLOCATIONS, 1);
	add(c, h, HEAP_ALLOCATED_BYTES, item->object.size);
}

/* A block counts for the process that allocated it, so a forked child frees only its own copy. */
static void take_free(struct collector *c, const struct item *item)
{
	struct holder *h = map_get_ptr(&c->blocks, item->object.serial);
	uint64_t newest = (uintptr_t)map_remove(&c->newest, item->tid);

	if (!h || !h->blocks || h->program != c->resolver.who.program)
		return;
	map_remove(&c->blocks, item->object.serial);
	h->blocks--;
	set_bytes(c, h, h->bytes - MIN(h->bytes, item->object.size));
	add(c, h, HEAP_TEMPORARY, newest == item->object.serial);
}

static void take_item(struct collector *c, const struct item *item)
{
	const struct origin *origin = item->object.origin;
	struct process *p = map_get_ptr(&c->processes, item->pid);
	struct sideband s;

	check_peak(c, item->time);
	if (item->type == ITEM_SIDEBAND && p && p->program && p->program->until <= item->time &&
	    sideband_parse(item->record, &s))
		end_process(c, map_remove(&c->processes, item->pid), !s.exec);
	if (!origin || origin->kind != OBJECT_HEAP)
		return;
	if (item->client && item->client->type == CLIENT_FREE) {
		take_free(c, item);
	} else if (item->client && item->client->type == CLIENT_ALLOC && !item->rejected) {
		take_alloc(c, item);
	} else if (item->type == ITEM_SAMPLE && !item->rejected &&
		   map_get(&c->usage->sites, (uintptr_t)origin->site)) {
		footprint_add(&site_named(c->usage, origin->site)->footprint, &c->resolver, item);
	}
}

/* Of several recordings, the one with the highest peak gives the peak and its holders. */
static void keep_peak(struct collector *c, const struct recording *r)
{
	struct heap_usage *u = c->usage;

	if (c->peak_bytes <= u->sums[HEAP_PEAK_BYTES])
		return;
	u->sums[HEAP_PEAK_BYTES] = 0;
	u->peak_time_ns = c->peak_time - MIN(c->peak_time, r->meta.start.time);
	map_for_each (slot, &u->sites) {
		struct heap_site *site = slot->ptr;

		site->sums[HEAP_PEAK_BYTES] = 0;
		map_for_each (stack, &site->stacks)
			((struct heap_stack *)stack->ptr)->sums[HEAP_PEAK_BYTES] = 0;
	}
	array_for_each (h, &c->holders) {
		settle(c, *h);
		add(c, *h, HEAP_PEAK_BYTES, (*h)->bytes_at_peak);
	}
}

static void collect(struct heap_usage *u, const struct analysis *a, const struct filter *filter,
		    heap_size_fn *take_size, void *context)
{
	struct collector c = { u, take_size, context, .resolver.analysis = a };
	struct timeline *t = timeline_open(
		&c.resolver, filter, WANT_CLIENTS | WANT_OBJECTS | WANT_REJECTED | WANT_WHOLE);

	for (const struct item *item; (item = timeline_next(t));)
		take_item(&c, item);
	check_peak(&c, a->r->end_time);
	u->running_bytes += c.bytes;
	map_for_each (slot, &c.processes)
		end_process(&c, slot->ptr, true);
	keep_peak(&c, a->r);
	map_for_each (slot, &u->sites)
		footprint_settle(&((struct heap_site *)slot->ptr)->footprint);
	timeline_close(t);
	array_for_each (h, &c.holders)
		free(*h);
	array_free(&c.holders);
	map_free(&c.processes);
	map_free(&c.blocks);
	map_free(&c.newest);
	resolver_free(&c.resolver);
}

void heap_follow(const struct analysis *a, const struct filter *filter, heap_size_fn *take,
		 void *context)
{
	uint64_t damaged_chunks = a->r->damaged_chunks;
	struct heap_usage unused = { 0 };

	collect(&unused, a, filter, take, context);
	heap_usage_free(&unused);
	a->r->damaged_chunks = damaged_chunks; /* The caller's own pass counts them. */
}

static void note_recording(struct heap_usage *u, const struct recording *r)
{
	struct client_total total = recording_client_total(r, SOURCE_ALLOC);
	char *loss = client_total_describe_loss(&total);

	u->has_calls |= total.records > 0;
	array_for_each (e, &r->meta.events)
		u->has_faults |= event_is_fault(e);
	if (*loss)
		*array_push(&u->notes) =
			xasprintf("%s lost allocator records (%s), so any figure may be wrong: a "
				  "block whose free was lost counts as leaked. When: umrec stats",
				  r->name, loss);
	if (!recording_is_complete(r))
		*array_push(&u->notes) = xasprintf("%s is %s, so any figure may be wrong.", r->name,
						   r->status.finished ? "damaged" : "unfinished");
	if (r->lossy.len)
		*array_push(&u->notes) = xasprintf(
			"%s lost samples, so the touched bytes are lower bounds.", r->name);
	u->complete &= !*loss && recording_is_complete(r);
	free(loss);
}

int heap_usage_make(struct heap_usage *u, const struct query_request *request, struct error *err)
{
	struct file_queue files;
	int rc = 0;

	*u = (struct heap_usage){ .complete = true };
	file_queue_init(&files, request->paths, request->path_count);
	while (!rc && !file_queue_is_empty(&files)) {
		struct analysis a;

		rc = analysis_open_next(&a, &files, &u->pool, request->symfs, err) ||
		     filter_bind(request->filter, a.r, err);
		a.wrappers = request->wrappers;
		if (!rc) {
			collect(u, &a, request->filter, NULL, NULL);
			title_add(&u->title, a.r, request->path_count);
			note_recording(u, a.r);
		}
		analysis_close(&a);
	}
	file_queue_free(&files);
	if (!rc && !u->has_calls && !u->sites.len)
		return fail(err, "the recording has no allocations. Record with --alloc, and start "
				 "the program under umrec.");
	map_for_each (slot, &u->sites)
		u->touched_bytes += ((struct heap_site *)slot->ptr)->footprint.touched_bytes;
	if (!rc && !u->sites.len)
		*array_push(&u->notes) =
			xstrdup("No call of malloc() or new passes the filters, or "
				"the recording was made with --alloc=mmap.");
	if (u->running_bytes)
		*array_push(&u->notes) =
			xasprintf("%s of the leaked bytes belong to processes that were still "
				  "running when the recording ended, and may yet free them.",
				  format_memory(u->running_bytes).text);
	return -rc;
}
