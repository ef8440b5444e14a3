#include "read/passes/carry.h"

#include "read/file/merge.h"
#include "read/file/open.h"
#include "read/passes/objects/blocks.h"
#include "read/passes/slices.h"

struct carry {
	struct analysis a;
	uint64_t time;
	const struct carry_taker *taker;
	struct map threads; /* that lived at that time: by tid, to the pid plus one */
	struct live_blocks blocks;
	struct slices *slices;
	ARRAY(struct client_record) restated; /* they own their text */
};

static void note_thread(struct carry *c, const struct item *item)
{
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	if (s.type == PERF_RECORD_EXIT)
		map_remove(&c->threads, s.tid);
	else if (s.tid)
		map_put(&c->threads, s.tid, s.pid + 1ULL);
	if (s.type == PERF_RECORD_EXIT) {
		struct identity who;

		model_search(c->a.model, s.pid, s.tid, item->time, &who);
		if (who.program && who.program->until <= item->time)
			live_blocks_forget(&c->blocks, s.pid);
	}
}

static void restate(struct carry *c, const struct client_record *r)
{
	struct client_record *copy = array_push(&c->restated);

	*copy = *r;
	copy->text = xmemdup(r->text, r->text_bytes);
	copy->frame_count = 0;
}

static void take_slice(void *carry, const struct slice *slice)
{
	restate(carry, slice->begin);
}

/* Later mappings hide earlier ones, so what shows is given piece by piece. */
static void give_program(const struct carry *c, const struct program *p)
{
	struct space_cache cache;

	if (p->born)
		c->taker->state(c->taker->context, &(struct sideband){ .type = PERF_RECORD_FORK,
								       .pid = p->pid,
								       .tid = p->pid,
								       .happened = p->born });
	for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
		const struct mapping *m = space_search(&p->space, at, c->time - 1, &cache);

		do
			end = cache.high;
		while (end < UINT64_MAX && space_search(&p->space, end, c->time - 1, &cache) == m);
		if (m)
			c->taker->state(c->taker->context,
					&(struct sideband){ .type = PERF_RECORD_MMAP2,
							    .pid = p->pid,
							    .tid = p->pid,
							    .name = m->file->path,
							    .start = at,
							    .len = end - at,
							    .offset = m->offset + (at - m->start),
							    .prot = m->prot,
							    .flags = m->flags,
							    .inode = m->file->inode,
							    .build_id = m->file->build_id });
	}
}

static void give_state(const struct carry *c)
{
	struct map done = { 0 };

	map_for_each (slot, &c->threads) {
		uint32_t tid = slot->key, pid = slot->value - 1;
		struct identity who;

		model_search(c->a.model, pid, tid, c->time - 1, &who);
		if (who.comm)
			c->taker->state(c->taker->context,
					&(struct sideband){ .type = PERF_RECORD_COMM,
							    .pid = pid,
							    .tid = tid,
							    .name = who.comm });
		if (who.program && !map_get(&done, pid))
			give_program(c, who.program);
		map_put(&done, pid, 1);
	}
	map_free(&done);
}

static bool is_allocator_call(const struct client_record *r)
{
	return r->type == CLIENT_ALLOC || r->type == CLIENT_FREE;
}

/* Readers leave a part one after another, so its last records are later than the next's start. */
static void give_changes(const struct carry *c)
{
	struct merge *merge = merge_open(c->a.r, KIND_BIT(CHUNK_SIDEBAND) | KIND_BIT(CHUNK_CLIENT),
					 c->time, UINT64_MAX);
	struct sideband s;

	for (struct merged m; merge_next(merge, &m);) {
		if (m.decoded.time < c->time)
			continue;
		if (m.client && is_allocator_call(m.client))
			c->taker->client(c->taker->context, m.client);
		else if (!m.client && sideband_parse(m.decoded.record, &s))
			c->taker->change(c->taker->context, &s, m.decoded.time);
	}
	merge_close(merge);
}

static void read_part(struct carry *c)
{
	struct merge *merge =
		merge_open(c->a.r, SIDEBAND_KINDS | KIND_BIT(CHUNK_CLIENT), 0, UINT64_MAX);

	for (struct merged m; merge_next(merge, &m);) {
		struct item item;

		if (m.client)
			item = item_of_client(m.client);
		else if (!item_init(&item, c->a.r, m.chunk, &m.decoded) ||
			 item.type != ITEM_SIDEBAND)
			continue;
		if (m.client && m.client->type == CLIENT_UM_DRIVER)
			restate(c, m.client);
		/* The next part gets these too, and acts on them itself. */
		if (item.time >= c->time && (!m.client || is_allocator_call(m.client)))
			continue;
		if (!m.client)
			note_thread(c, &item);
		live_blocks_take(&c->blocks, &item);
		slices_take(c->slices, &item);
	}
	merge_close(merge);
}

static bool is_alive(const struct carry *c, uint32_t pid)
{
	struct identity who;

	model_search(c->a.model, pid, pid, c->time, &who);
	return who.program && who.program->until >= c->time;
}

/* Slices end from the inside out, so they begin again in the opposite order. */
static void give_clients(struct carry *c)
{
	uint64_t time = c->time;

	array_for_each (account, &c->a.r->clients) {
		if (client_has_loss(account) &&
		    (account->source == SOURCE_ALLOC || (account->types & 1U << CLIENT_ALLOC)))
			live_blocks_of(&c->blocks, account->pid)->is_uncertain = true;
	}
	map_for_each (slot, &c->blocks.processes)
		live_blocks_give(&c->blocks, slot->key, time, c->taker);
	slices_on_slice(c->slices, take_slice, c);
	slices_finish(c->slices, time);
	for (size_t i = c->restated.len; i--;) {
		struct client_record *r = &c->restated.items[i];

		r->time = time;
		if (r->type == CLIENT_MARKER ? r->marker.scope != SCOPE_TRACK || is_alive(c, r->pid)
					     : is_alive(c, r->pid))
			c->taker->client(c->taker->context, r);
		free((char *)r->text);
	}
	array_free(&c->restated);
}

int carry_from_part(int fd, uint64_t time, const struct carry_taker *taker, struct error *err)
{
	struct carry c = { .time = time, .taker = taker };
	struct intern_pool pool = { 0 };
	struct names no_names = { 0 };

	if (recording_open_fd(&c.a.r, fd, "the last part", err))
		return -1;
	c.blocks.page_bytes = recording_page_bytes(c.a.r);
	c.a.model = model_build(c.a.r, &pool);
	c.a.symbolizer = symbolizer_new(&(struct symbolizer_options){ .pool = &pool });
	c.slices = slices_new(&c.a, &no_names);
	read_part(&c);
	give_state(&c);
	give_clients(&c);
	give_changes(&c);
	slices_free(c.slices);
	live_blocks_free(&c.blocks);
	map_free(&c.threads);
	symbolizer_free(c.a.symbolizer);
	model_free(c.a.model);
	recording_close(c.a.r);
	intern_free(&pool);
	return 0;
}
