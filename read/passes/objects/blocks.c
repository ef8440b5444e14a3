#include "read/passes/objects/blocks.h"

/* An allocation as on the wire, less what varies from call to call. A block's serial points here.
 */
struct call {
	uint64_t len, words[CLIENT_MAX_WORDS];
};

struct process_blocks *live_blocks_of(struct live_blocks *b, uint32_t pid)
{
	return map_find_or_add(&b->processes, pid, sizeof(struct process_blocks));
}

static void free_process(void *process)
{
	struct process_blocks *p = process;

	for (int layer = 0; p && layer < LAYERS; layer++)
		extents_release(p->layers[layer]);
	free(p);
}

void live_blocks_forget(struct live_blocks *b, uint32_t pid)
{
	free_process(map_remove(&b->processes, pid));
}

uint64_t live_blocks_size(const struct live_blocks *b, const struct client_record *r)
{
	uint64_t unit =
		r->alloc.call == CALL_MMAP || r->alloc.call == CALL_MREMAP ? b->page_bytes : 1;

	return range_end(r->alloc.size, unit - 1) / unit * unit;
}

void live_blocks_add(struct live_blocks *b, uint32_t pid, uint32_t tid, uint64_t call,
		     const struct object *object)
{
	struct extent e = { object->address, range_end(object->address, object->size), *object };

	extents_put(&live_blocks_of(b, pid)->layers[layer_of(call)], &e, call_is_mapping(call));
	if (call == CALL_STACK)
		*(struct object *)map_find_or_add(&b->stacks, tid, sizeof(*object)) = *object;
}

bool live_blocks_remove(struct live_blocks *b, const struct client_record *r, struct object *freed)
{
	struct extents **set = &live_blocks_of(b, r->pid)->layers[layer_of(r->alloc.call)];
	uint64_t start = r->alloc.address;
	const struct extent *e = extents_find(*set, start);
	bool is_mapping = call_is_mapping(r->alloc.call),
	     found = e && (is_mapping || e->start == start);

	if (found)
		*freed = e->object;
	if (found || is_mapping)
		extents_clear(set, start, range_end(start, MAX(live_blocks_size(b, r), 1)),
			      is_mapping);
	return found;
}

/* The C library unmaps or reuses a thread's stack without a call that the hooks see. */
static void take_exit(struct live_blocks *b, const struct sideband *s)
{
	struct process_blocks *p = map_get_ptr(&b->processes, s->pid);
	struct object *stack = map_remove(&b->stacks, s->tid);
	const struct extent *e =
		p && stack ? extents_find(p->layers[LAYER_MAPPINGS], stack->address) : NULL;

	if (e && e->object.serial == stack->serial)
		extents_clear(&p->layers[LAYER_MAPPINGS], e->start, e->end, true);
	free(stack);
}

void live_blocks_take_sideband(struct live_blocks *b, const struct sideband *s, bool is_carried)
{
	/* Such a fork only names a parent, and calls that arrived late can come before it. */
	bool keeps_blocks = is_carried && (s->parent_tid || !s->parent_pid);
	bool is_birth = s->type == PERF_RECORD_FORK && s->pid == s->tid &&
			s->pid != s->parent_pid && !keeps_blocks;
	const struct process_blocks *parent =
		is_birth ? map_get_ptr(&b->processes, s->parent_pid) : NULL;

	if (s->type == PERF_RECORD_EXIT)
		take_exit(b, s);
	if (is_birth || (s->type == PERF_RECORD_COMM && s->exec))
		live_blocks_forget(b, s->pid);
	if (!parent)
		return;
	*live_blocks_of(b, s->pid) = *parent;
	for (int layer = 0; layer < LAYERS; layer++)
		extents_share(parent->layers[layer]);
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

void live_blocks_take(struct live_blocks *b, const struct item *item)
{
	const struct client_record *r = item->client;
	struct sideband s;

	if (r && r->type == CLIENT_ALLOC) {
		live_blocks_of(b, r->pid)->is_uncertain |= r->values[ALLOC_UNCERTAIN_AT] != 0;
		live_blocks_add(b, r->pid, r->tid, r->alloc.call,
				&(struct object){ NULL, (uintptr_t)keep_call(b, r),
						  r->alloc.address, live_blocks_size(b, r) });
	} else if (r && r->type == CLIENT_FREE) {
		live_blocks_remove(b, r, &(struct object){ 0 });
	} else if (item->type == ITEM_SIDEBAND && sideband_parse(item->record, &s)) {
		live_blocks_take_sideband(b, &s, item->from_proc);
	}
}

void live_blocks_recall(uint64_t serial, struct client_record *r)
{
	const uint64_t *call = (const uint64_t *)serial;

	client_wire_parse(call + 1, *call, r);
}

void live_blocks_free(struct live_blocks *b)
{
	map_free_with(&b->processes, free_process);
	map_free_values(&b->stacks);
	intern_free(&b->calls);
}
