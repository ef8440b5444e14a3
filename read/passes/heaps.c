#include "read/passes/heaps.h"

#include "format/codec/client_codec.h"
#include "format/density.h"

/* Fewer changes than this are stated anew at each cut, which is cheaper than keeping chunks. */
#define LEAST_TO_MERGE 1024

/* A fork merges far fewer, because every child would state them again. */
#define LEAST_TO_SHARE 16

/* Stating a change takes about this many times as long as packing a block of a base. */
#define RESTATING_COST 8

/* A reader opens every chunk of one time at once, so the changes get a new time this often. */
#define CHANGES_PER_NS 1024

struct block {
	uint64_t start, end;
	uint64_t call; /* as the serial of an object in the replay */
};

struct block_list {
	struct block *items;
	size_t len, cap;
};

/* A base has only the blocks of the heap's layer. Mappings and named objects stay in the replay. */
struct base {
	struct block_list blocks;
	size_t users;
	uint32_t owner; /* the user whose pid is in the chunks; 0 once it has left */
	ARRAY(struct buffer) chunks;
	struct map calls; /* the distinct ones */
};

struct heap {
	uint32_t pid;
	struct base *base;     /* or NULL */
	struct extents *moved; /* the blocks of the base that have left it for the replay */
	size_t calls;	       /* since the base was made */
	size_t next_count;     /* the number of those at which the changes are next counted */
	size_t restated;       /* changes that cuts have stated since then */
};

static size_t base_len(const struct heap *p)
{
	return p->base ? p->base->blocks.len : 0;
}

static void drop_chunks(struct base *base)
{
	array_for_each (chunk, &base->chunks)
		buffer_free(chunk);
	array_free(&base->chunks);
	map_free(&base->calls);
}

static void leave_base(struct heap *p)
{
	struct base *base = p->base;

	extents_release(p->moved);
	*p = (struct heap){ p->pid };
	if (base && base->owner == p->pid)
		base->owner = 0;
	if (!base || --base->users)
		return;
	drop_chunks(base);
	array_free(&base->blocks);
	free(base);
}

static void free_heap(void *heap)
{
	if (heap)
		leave_base(heap);
	free(heap);
}

void heaps_forget(struct heaps *h, uint32_t pid)
{
	free_heap(map_remove(&h->processes, pid));
	live_blocks_forget(&h->replay, pid);
}

static struct heap *heap_of(struct heaps *h, uint32_t pid)
{
	struct heap *p = map_find_or_add(&h->processes, pid, sizeof(*p));

	p->pid = pid;
	return p;
}

static struct extents **changes_of(struct heaps *h, const struct heap *p)
{
	return &live_blocks_of(&h->replay, p->pid)->layers[LAYER_BLOCKS];
}

static struct block_list list_blocks(const struct extents *set)
{
	struct block_list list = { 0 };

	for (const struct extent *e = extents_next(set, 0); e; e = extents_next(set, e->end))
		*array_push(&list) = (struct block){ e->start, e->end, e->object.serial };
	return list;
}

static size_t count_changes(struct heaps *h, const struct heap *p)
{
	const struct extents *sets[] = { p->moved, *changes_of(h, p) };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(sets); i++) {
		for (const struct extent *e = extents_next(sets[i], 0); e;
		     e = extents_next(sets[i], e->end))
			count++;
	}
	return count;
}

/* Returns the blocks of the base that have not moved. A base without other users gives up its own.
 */
static struct block_list take_unmoved(const struct heap *p)
{
	const struct extent *moved = extents_next(p->moved, 0);
	struct block_list all = p->base ? p->base->blocks : (struct block_list){ 0 }, kept = { 0 };

	if (p->base && p->base->users == 1) {
		kept = (struct block_list){ all.items, 0, all.cap };
		p->base->blocks = (struct block_list){ 0 };
	}
	array_for_each (block, &all) {
		struct block copy = *block;

		if (moved && moved->start == copy.start)
			moved = extents_next(p->moved, moved->end);
		else
			*array_push(&kept) = copy;
	}
	return kept;
}

static void merge_changes(struct heaps *h, struct heap *p)
{
	struct block_list added = list_blocks(*changes_of(h, p)), all = take_unmoved(p);
	size_t old = all.len;

	extents_release(*changes_of(h, p));
	*changes_of(h, p) = NULL;
	leave_base(p);
	all.cap = all.len += added.len;
	all.items = xrealloc(all.items, all.cap, sizeof(*all.items));
	for (size_t to = all.len; added.len;) {
		bool takes_old = old && all.items[old - 1].start > added.items[added.len - 1].start;

		all.items[--to] = takes_old ? all.items[--old] : added.items[--added.len];
	}
	array_free(&added);
	p->base = xmemdup(&(struct base){ all, 1, p->pid }, sizeof(*p->base));
}

/* Moves the blocks of the base that overlap a range into the replay, which then decides their fate.
 */
static void move_blocks(struct heaps *h, struct heap *p, uint64_t start, uint64_t end)
{
	size_t low = 0, high = base_len(p);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (p->base->blocks.items[middle].end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < base_len(p) && p->base->blocks.items[low].start < end; low++) {
		const struct block *b = &p->base->blocks.items[low];
		struct extent e = {
			b->start,
			b->end,
			{ .serial = b->call, .address = b->start, .size = b->end - b->start }
		};

		if (extents_find(p->moved, b->start))
			continue;
		extents_put(&p->moved, &e, false);
		extents_put(changes_of(h, p), &e, false);
	}
}

/* Counting and merging take time in proportion to the calls that came before them. */
static void take_call(struct heaps *h, const struct client_record *r)
{
	struct heap *p = heap_of(h, r->pid);
	size_t most = MAX(LEAST_TO_MERGE, base_len(p) / 8);

	if (p->calls++ >= p->next_count) {
		if (count_changes(h, p) > most)
			merge_changes(h, p);
		p->next_count = p->calls + most / 2;
	}
	move_blocks(h, p, r->alloc.address, range_end(r->alloc.address, MAX(r->alloc.size, 1)));
}

/* Each child states the changes that it inherits, so they are merged before the first is forked. */
static void take_fork(struct heaps *h, uint32_t pid, struct heap *parent)
{
	struct heap *child = heap_of(h, pid);

	if (parent->calls >= MAX(LEAST_TO_SHARE, base_len(parent) / 1024) &&
	    (!parent->base || parent->base->users == 1))
		merge_changes(h, parent);
	*child = (struct heap){ pid, parent->base, extents_share(parent->moved) };
	if (child->base)
		child->base->users++;
}

void heaps_take(struct heaps *h, const struct item *item)
{
	const struct client_record *r = item->client;
	struct sideband s;

	if (r && (r->type == CLIENT_ALLOC || r->type == CLIENT_FREE) &&
	    layer_of(r->alloc.call) == LAYER_BLOCKS)
		take_call(h, r);
	if (!r && sideband_parse(item->record, &s)) {
		bool is_birth =
			s.type == PERF_RECORD_FORK && s.pid == s.tid && s.pid != s.parent_pid;

		if (is_birth || (s.type == PERF_RECORD_COMM && s.exec))
			heaps_forget(h, s.pid);
		if (is_birth && map_get(&h->processes, s.parent_pid))
			take_fork(h, s.pid, heap_of(h, s.parent_pid));
	}
	live_blocks_take(&h->replay, item);
}

static void restate(struct client_record *r, const struct block *b, uint32_t pid, uint64_t time)
{
	live_blocks_recall(b->call, r);
	r->pid = pid;
	r->time = time;
	r->alloc.address = b->start;
	r->alloc.size = b->end - b->start;
}

static void add_chunk(struct heaps *h, struct base *base, struct client_encoder *encoder)
{
	struct buffer packed = { 0 };
	struct chunk_draft draft;
	size_t len;

	client_encoder_draft(encoder, &draft);
	draft.header.flags |= CHUNK_CARRIED;
	density_pad(&(struct density){ 0 }, &draft);
	len = chunk_pack(h->packer, &draft, buffer_reserve(&packed, chunk_bound(&draft)));
	*array_push(&base->chunks) = (struct buffer){ xmemdup(packed.data, len), len, len };
	buffer_free(&packed);
	client_encoder_restart(encoder);
	h->chunks++;
}

/* Each chunk has a time of its own, so that a reader holds only one of them at once. */
static void pack_base(struct heaps *h, struct base *base)
{
	struct client_encoder *encoder = client_encoder_new(STREAM_NO_CPU);
	struct client_record r;

	drop_chunks(base);
	array_for_each (b, &base->blocks) {
		restate(&r, b, base->owner, h->origin + 1 + h->chunks % (HEAPS_FORKS_NS - 1));
		client_encoder_add(encoder, &r);
		map_put(&base->calls, b->call, 1);
		if (client_encoder_is_full(encoder) ||
		    b + 1 == base->blocks.items + base->blocks.len)
			add_chunk(h, base, encoder);
	}
	client_encoder_free(encoder);
}

static void give_base(struct heaps *h, struct heap *p, const struct carry_taker *taker)
{
	struct base *base = p->base;
	struct client_record r;

	if (!base->owner) {
		base->owner = p->pid;
		drop_chunks(base);
	}
	if (base->owner != p->pid)
		return;
	if (!base->chunks.len)
		pack_base(h, base);
	array_for_each (chunk, &base->chunks)
		taker->chunk(taker->context, chunk);
	map_for_each (slot, &base->calls) {
		restate(&r, &(struct block){ .call = slot->key }, p->pid, 0);
		taker->call(taker->context, &r);
	}
}

struct changes {
	const struct carry_taker *taker;
	uint64_t first_time, count;
};

static void give_changes(struct changes *c, uint32_t pid, const struct extents *set,
			 enum client_type type, bool is_uncertain)
{
	struct client_record r;

	for (const struct extent *e = extents_next(set, 0); e; e = extents_next(set, e->end)) {
		restate(&r, &(struct block){ e->start, e->end, e->object.serial }, pid,
			c->first_time + c->count++ / CHANGES_PER_NS);
		r.type = type;
		if (type == CLIENT_FREE)
			r.frame_count = r.text_bytes = 0;
		r.values[ALLOC_UNCERTAIN_AT] = is_uncertain;
		r.value_count += is_uncertain;
		c->taker->client(c->taker->context, &r);
	}
}

/* Merging pays at once if the base must be packed anyway, or else when restating has cost as much.
 */
static void prepare(struct heaps *h, struct heap *p)
{
	size_t count = count_changes(h, p);

	p->restated += count;
	if (count >= LEAST_TO_MERGE &&
	    (!p->base || (p->base->users == 1 &&
			  (!p->base->chunks.len || RESTATING_COST * p->restated > base_len(p)))))
		merge_changes(h, p);
	/* Only a change can say that the process has lost records. */
	if (base_len(p) && live_blocks_of(&h->replay, p->pid)->is_uncertain)
		move_blocks(h, p, 0, p->base->blocks.items[0].end);
}

void heaps_give(struct heaps *h, const struct carry_taker *taker)
{
	struct changes changes = { taker, h->origin + HEAPS_FORKS_NS + 1 };

	map_for_each (slot, &h->processes)
		prepare(h, slot->ptr);
	map_for_each (slot, &h->processes) {
		if (base_len(slot->ptr))
			give_base(h, slot->ptr, taker);
	}
	map_for_each (slot, &h->replay.processes) {
		const struct process_blocks *blocks = slot->ptr;
		const struct heap *p = map_get_ptr(&h->processes, slot->key);

		give_changes(&changes, slot->key, p ? p->moved : NULL, CLIENT_FREE, false);
		for (int layer = 0; layer < LAYERS; layer++)
			give_changes(&changes, slot->key, blocks->layers[layer], CLIENT_ALLOC,
				     blocks->is_uncertain);
	}
}

uint32_t heaps_shared_from(const struct heaps *h, uint32_t pid)
{
	const struct heap *p = map_get_ptr(&h->processes, pid);

	return p && base_len(p) && p->base->owner != pid ? p->base->owner : 0;
}

void heaps_fini(struct heaps *h)
{
	map_free_with(&h->processes, free_heap);
	live_blocks_free(&h->replay);
}
