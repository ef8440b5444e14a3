#include "read/passes/carry.h"

#include <stdio.h>
#include <unistd.h>

#include "read/file/merge.h"
#include "read/file/open.h"
#include "read/passes/heaps.h"
#include "read/passes/slices.h"

/* Call stacks are kept for ever, so the heaps are read afresh once this many may be of no use. */
#define SPARE_CALLS 50000

/* A slice of a process reaches no further down than this either. */
#define MAX_ANCESTORS 64

struct mapped_range {
	uint64_t start, end;
};

/* What /proc said that one process had mapped. */
struct survey {
	uint64_t time;
	ARRAY(struct mapped_range) ranges;
};

struct carry {
	/* These last from cut to cut. */
	struct heaps heaps;
	struct map parents; /* by pid, to the pid of its parent */
	bool knows_heaps;   /* so the next part's carried blocks need not be read */
	size_t most_calls;

	/* These are for one cut. */
	struct map surveys; /* by pid */
	struct analysis a;
	uint64_t time;
	const struct carry_taker *taker;
	struct map threads;   /* that lived at that time: by tid, to the pid plus one */
	struct map processes; /* likewise: by pid, to the program */
	struct slices *slices;
	ARRAY(struct client_record) restated; /* they own their text */
};

struct carry *carry_new(uint64_t recording, int level)
{
	struct carry *c = xcalloc(1, sizeof(*c));

	c->heaps.packer = packer_new(recording, level);
	return c;
}

static void free_survey(void *survey)
{
	if (survey)
		free(((struct survey *)survey)->ranges.items);
	free(survey);
}

void carry_free(struct carry *c)
{
	if (!c)
		return;
	heaps_fini(&c->heaps);
	packer_free(c->heaps.packer);
	map_free(&c->parents);
	map_free_with(&c->surveys, free_survey);
	free(c);
}

/* A process whose list is empty may only have lost its main thread, so that says nothing. */
void carry_survey(struct carry *c, uint32_t pid, uint64_t now)
{
	char *path = xasprintf("/proc/%u/maps", pid), *line = NULL, *at;
	struct survey survey = { now };
	FILE *maps = fopen(path, "re");
	size_t cap = 0;

	while (maps && getline(&line, &cap, maps) > 0) {
		struct mapped_range *range = array_push(&survey.ranges);

		range->start = strtoull(line, &at, 16);
		range->end = strtoull(at + (*at == '-'), NULL, 16);
	}
	free_survey(map_remove(&c->surveys, pid));
	/* The list breaks off if the process ends or execs meanwhile. Then it cannot be read again.
	 */
	if (survey.ranges.len && pread(fileno(maps), &(char){ 0 }, 1, 0) == 1)
		map_put_ptr(&c->surveys, pid, xmemdup(&survey, sizeof(survey)));
	else
		array_free(&survey.ranges);
	if (maps)
		fclose(maps);
	free(line);
	free(path);
}

static void note_sideband(struct carry *c, const struct item *item)
{
	struct identity who;
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	if (s.type == PERF_RECORD_FORK && s.pid == s.tid && s.parent_tid)
		map_put(&c->parents, s.pid, s.parent_pid);
	if (s.type != PERF_RECORD_EXIT) {
		if (s.tid)
			map_put(&c->threads, s.tid, s.pid + 1ULL);
		return;
	}
	map_remove(&c->threads, s.tid);
	model_search(c->a.model, s.pid, s.tid, item->time, &who);
	if (who.program && who.program->until <= item->time)
		heaps_forget(&c->heaps, s.pid);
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

static bool is_allocator_call(const struct client_record *r)
{
	return r->type == CLIENT_ALLOC || r->type == CLIENT_FREE;
}

/* Everything before the span's end restates blocks and forks, which may be known already. */
static void read_part(struct carry *c)
{
	uint64_t from = c->knows_heaps ? c->heaps.origin + HEAPS_SPAN_NS : 0;
	struct merge *merge =
		merge_open(c->a.r, SIDEBAND_KINDS | KIND_BIT(CHUNK_CLIENT), from, UINT64_MAX);

	for (struct merged m; merge_next(merge, &m);) {
		struct item item;

		if (m.decoded.time < from)
			continue;
		if (m.client)
			item = item_of_client(m.client);
		else if (!item_init(&item, c->a.r, m.chunk, &m.decoded) ||
			 item.type != ITEM_SIDEBAND)
			continue;
		if (m.client &&
		    (m.client->type == CLIENT_UM_DRIVER || m.client->type == CLIENT_GPU_DEVICE))
			restate(c, m.client);
		/* The next part gets these too, and acts on them itself. */
		if (item.time >= c->time && (!m.client || is_allocator_call(m.client)))
			continue;
		heaps_take(&c->heaps, &item);
		if (!m.client)
			note_sideband(c, &item);
		if (!m.client || m.client->type == CLIENT_MARKER)
			slices_take(c->slices, &item);
	}
	merge_close(merge);
}

static void find_processes(struct carry *c)
{
	map_for_each (slot, &c->threads) {
		struct identity who;

		model_search(c->a.model, slot->value - 1, slot->key, c->time - 1, &who);
		if (who.program)
			map_put_ptr(&c->processes, who.pid, who.program);
	}
}

/* A slice reaches past an ancestor that has ended, so each process gets its nearest living one. */
static void prune_parents(struct carry *c)
{
	struct map living = { 0 };

	map_for_each (slot, &c->processes) {
		uint32_t parent = map_get(&c->parents, slot->key);

		for (int i = 0; parent && !map_get(&c->processes, parent) && i < MAX_ANCESTORS; i++)
			parent = map_get(&c->parents, parent);
		if (parent && parent != slot->key && map_get(&c->processes, parent))
			map_put(&living, slot->key, parent);
	}
	map_free(&c->parents);
	c->parents = living;
}

static void give_fork(const struct carry *c, const struct program *p, uint32_t parent_pid,
		      uint32_t parent_tid, uint64_t time)
{
	c->taker->sideband(c->taker->context, CHUNK_SNAPSHOT,
			   &(struct sideband){ .type = PERF_RECORD_FORK,
					       .pid = p->pid,
					       .tid = p->pid,
					       .parent_pid = parent_pid,
					       .parent_tid = parent_tid,
					       .happened = p->born },
			   time);
}

/* A fork without a parent thread passes on blocks, and makes no parent for slices. */
static void give_forks(const struct carry *c)
{
	map_for_each (slot, &c->processes) {
		const struct program *p = slot->ptr;
		uint32_t parent = map_get(&c->parents, p->pid);

		if (p->born)
			give_fork(c, p, parent, parent, c->heaps.origin);
	}
	map_for_each (slot, &c->processes) {
		uint32_t source = heaps_shared_from(&c->heaps, slot->key);

		if (source)
			give_fork(c, slot->ptr, source, 0, c->heaps.origin + HEAPS_FORKS_NS);
	}
}

/* @next walks through the survey's ranges, as the pieces come in the order of their addresses. */
static bool is_gone(const struct survey *survey, size_t *next, const struct mapping *m,
		    uint64_t start, uint64_t end)
{
	if (!survey || m->from >= survey->time)
		return false;
	while (*next < survey->ranges.len && survey->ranges.items[*next].end <= start)
		++*next;
	return *next == survey->ranges.len || survey->ranges.items[*next].start >= end;
}

/* Later mappings hide earlier ones, so what shows is given piece by piece. */
static void give_mappings(const struct carry *c, const struct program *p)
{
	const struct survey *survey = map_get_ptr(&c->surveys, p->pid);
	struct space_cache cache;
	size_t next = 0;

	if (survey && p->from >= survey->time)
		survey = NULL;
	for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
		const struct mapping *m = space_search(&p->space, at, c->time - 1, &cache);

		do
			end = cache.high;
		while (end < UINT64_MAX && space_search(&p->space, end, c->time - 1, &cache) == m);
		if (m && !is_gone(survey, &next, m, at, end))
			c->taker->sideband(
				c->taker->context, CHUNK_SNAPSHOT,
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
						    .build_id = m->file->build_id },
				c->time);
	}
}

static void give_names_and_mappings(const struct carry *c)
{
	map_for_each (slot, &c->threads) {
		struct identity who;

		model_search(c->a.model, slot->value - 1, slot->key, c->time - 1, &who);
		if (who.comm)
			c->taker->sideband(c->taker->context, CHUNK_SNAPSHOT,
					   &(struct sideband){ .type = PERF_RECORD_COMM,
							       .pid = who.pid,
							       .tid = who.tid,
							       .name = who.comm },
					   c->time);
	}
	map_for_each (slot, &c->processes)
		give_mappings(c, slot->ptr);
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
			c->taker->sideband(c->taker->context, CHUNK_SIDEBAND, &s, m.decoded.time);
	}
	merge_close(merge);
}

/*
 * A call can arrive after its process's exit has, which leaves blocks that nobody has. A process
 * that lost records has its children's blocks in doubt too, since they may have been forked
 * afterwards.
 */
static void settle_heaps(struct carry *c)
{
	ARRAY(uint32_t) ended = { 0 };
	struct map lossy = { 0 };

	array_for_each (account, &c->a.r->clients) {
		if (client_has_loss(account) &&
		    (account->source == SOURCE_ALLOC || (account->types & 1U << CLIENT_ALLOC))) {
			live_blocks_of(&c->heaps.replay, account->pid)->is_uncertain = true;
			map_put(&lossy, account->pid,
				account->gaps.len ? MAX(account->gaps.items[0].start, 1) : 1);
		}
	}
	map_for_each (slot, &c->heaps.replay.processes) {
		const struct program *p = map_get_ptr(&c->processes, slot->key);
		uint64_t parents_loss = map_get(&lossy, map_get(&c->parents, slot->key));

		if (!p)
			*array_push(&ended) = slot->key;
		else if (parents_loss && parents_loss <= p->born && p->from == p->born)
			((struct process_blocks *)slot->ptr)->is_uncertain = true;
	}
	array_for_each (pid, &ended)
		heaps_forget(&c->heaps, *pid);
	array_free(&ended);
	map_free(&lossy);
}

/* Slices end from the inside out, so they begin again in the opposite order. */
static void give_slices(struct carry *c)
{
	slices_on_slice(c->slices, take_slice, c);
	slices_finish(c->slices, c->time);
	for (size_t i = c->restated.len; i--;) {
		struct client_record *r = &c->restated.items[i];

		r->time = c->time;
		if (map_get(&c->processes, r->pid) ||
		    (r->type == CLIENT_MARKER && r->marker.scope != SCOPE_TRACK))
			c->taker->client(c->taker->context, r);
		free((char *)r->text);
	}
	array_free(&c->restated);
}

/* The next cut can rebuild the heaps from the chunks that this one has given. */
static void limit_calls(struct carry *c)
{
	size_t calls = c->heaps.replay.calls.copies.len;

	if (!c->knows_heaps)
		c->most_calls = 2 * calls + SPARE_CALLS;
	c->knows_heaps = calls <= c->most_calls;
	if (!c->knows_heaps)
		heaps_fini(&c->heaps);
}

int carry_from_part(struct carry *c, int fd, uint64_t time, const struct carry_taker *taker,
		    struct error *err)
{
	struct intern_pool pool = { 0 };
	struct names no_names = { 0 };

	if (recording_open_fd(&c->a.r, fd, "the last part", err))
		return -1;
	c->time = time;
	c->taker = taker;
	if (!c->heaps.origin)
		c->heaps.origin = MAX(c->a.r->meta.start.time, HEAPS_SPAN_NS + 1) - HEAPS_SPAN_NS;
	c->heaps.replay.page_bytes = recording_page_bytes(c->a.r);
	c->a.model = model_build(c->a.r, &pool);
	c->a.symbolizer = symbolizer_new(&(struct symbolizer_options){ .pool = &pool });
	c->slices = slices_new(&c->a, &no_names);
	read_part(c);
	find_processes(c);
	settle_heaps(c);
	prune_parents(c);
	heaps_give(&c->heaps, taker);
	give_forks(c);
	give_names_and_mappings(c);
	give_slices(c);
	give_changes(c);
	limit_calls(c);
	slices_free(c->slices);
	map_free(&c->threads);
	map_free(&c->processes);
	map_free_with(&c->surveys, free_survey);
	symbolizer_free(c->a.symbolizer);
	model_free(c->a.model);
	recording_close(c->a.r);
	intern_free(&pool);
	return 0;
}
