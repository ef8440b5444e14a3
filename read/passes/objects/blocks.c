#include "read/passes/objects/blocks.h"

#include "read/passes/objects/extents.h"

/* An extent's serial points to one of these: a record as on the wire, less what varies. */
struct call {
	uint64_t len, words[CLIENT_MAX_WORDS];
};

struct process {
	struct extents *layers[LAYERS];
	bool is_uncertain;
};

static struct process *process_of(struct live_blocks *b, uint32_t pid)
{
	return map_find_or_add(&b->processes, pid, sizeof(struct process));
}

static void empty(struct process *p)
{
	for (int layer = 0; p && layer < LAYERS; layer++) {
		extents_release(p->layers[layer]);
		p->layers[layer] = NULL;
	}
}

void live_blocks_forget(struct live_blocks *b, uint32_t pid)
{
	struct process *p = (struct process *)map_get(&b->processes, pid);

	empty(p);
	if (p)
		p->is_uncertain = false;
}

void live_blocks_doubt(struct live_blocks *b, uint32_t pid)
{
	process_of(b, pid)->is_uncertain = true;
}

static const void *keep_call(struct live_blocks *b, const struct client_record *r)
{
	struct client_record bare = *r;
	struct call call;

	bare.time = 0;
	bare.tid = r->alloc.call == CALL_STACK ? r->tid : 0;
	bare.value_count = VALUE_COUNT(bare.alloc);
	bare.alloc = (struct alloc_values){ .call = r->alloc.call };
	call.len = client_wire_words(&bare);
	client_wire_put(&bare, call.words);
	return intern(&b->calls, &call, (call.len + 1) * sizeof(uint64_t));
}

static void take_call(struct live_blocks *b, const struct client_record *r)
{
	enum layer layer = layer_of(r->alloc.call);
	struct extents **set = &process_of(b, r->pid)->layers[layer];
	uint64_t start = r->alloc.address, size = MIN(MAX(r->alloc.size, 1), UINT64_MAX - start);

	if (r->values[ALLOC_UNCERTAIN_AT])
		live_blocks_doubt(b, r->pid);
	if (r->type == CLIENT_FREE) {
		extents_clear(set, start, start + size, layer == LAYER_MAPPINGS);
		return;
	}
	extents_put(
		set,
		&(struct extent){ start, start + size, { .serial = (uintptr_t)keep_call(b, r) } },
		layer == LAYER_MAPPINGS);
	if (r->alloc.call == CALL_STACK && start)
		map_put(&b->stacks, r->tid, start);
}

static void take_sideband(struct live_blocks *b, const struct sideband *s)
{
	uint64_t stack = s->type == PERF_RECORD_EXIT ? map_get(&b->stacks, s->tid) : 0;

	if (s->type == PERF_RECORD_COMM && s->exec)
		live_blocks_forget(b, s->pid);
	if (stack) {
		extents_clear(&process_of(b, s->pid)->layers[LAYER_MAPPINGS], stack, stack + 1,
			      false);
		map_remove(&b->stacks, s->tid);
	}
	if (s->type != PERF_RECORD_FORK || s->pid != s->tid || s->pid == s->parent_pid)
		return;
	live_blocks_forget(b, s->pid);
	if (map_get(&b->processes, s->parent_pid) && process_of(b, s->parent_pid)->is_uncertain)
		live_blocks_doubt(b, s->pid);
	for (int layer = 0; map_get(&b->processes, s->parent_pid) && layer < LAYERS; layer++)
		process_of(b, s->pid)->layers[layer] =
			extents_share(process_of(b, s->parent_pid)->layers[layer]);
}

void live_blocks_take(struct live_blocks *b, const struct item *item)
{
	struct sideband s;

	if (item->client &&
	    (item->client->type == CLIENT_ALLOC || item->client->type == CLIENT_FREE))
		take_call(b, item->client);
	else if (item->type == ITEM_SIDEBAND && sideband_parse(item->record, &s))
		take_sideband(b, &s);
}

void live_blocks_give(const struct live_blocks *b, uint32_t pid, uint64_t time,
		      const struct carry_taker *taker)
{
	const struct process *p = (const struct process *)map_get(&b->processes, pid);

	for (int layer = 0; p && layer < LAYERS; layer++) {
		for (const struct extent *e = extents_next(p->layers[layer], 0); e;
		     e = extents_next(p->layers[layer], e->end)) {
			const uint64_t *call = (const uint64_t *)e->object.serial;
			struct client_record r;

			client_wire_parse(call + 1, *call, &r);
			r.pid = pid;
			r.time = time;
			r.alloc.address = e->start;
			r.alloc.size = e->end - e->start;
			r.values[ALLOC_UNCERTAIN_AT] = p->is_uncertain;
			r.value_count += p->is_uncertain;
			taker->client(taker->context, &r);
		}
	}
}

void live_blocks_free(struct live_blocks *b)
{
	for (size_t i = 0; i < b->processes.cap; i++)
		empty((struct process *)b->processes.slots[i].value);
	map_free_values(&b->processes);
	map_free(&b->stacks);
	intern_free(&b->calls);
}
