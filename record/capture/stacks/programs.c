#include "record/capture/stacks/programs.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/lock.h"
#include "base/units.h"

/* What has ended is kept this long. A sample that stays longer in its ring gets no frames. */
#define HISTORY_NS (10 * NS_PER_S)

#define LONGEST_EXEC_NS NS_PER_S

struct change {
	struct sideband record; /* it owns the name */
	uint64_t time;
	size_t order;
	bool from_proc;
};

/* One program in one process. A fork or an exec starts another. */
struct program_run {
	struct space space;	     /* first, so that a parent's space leads to the rest */
	struct program_run *earlier; /* with the same pid */
	uint64_t from, ended;	     /* the second is 0 while it runs, or its main thread does */
	size_t children;
};

void programs_init(struct programs *p, const struct record_clock *clock,
		   const struct sample_layout *layout)
{
	pthread_rwlockattr_t attr;

	*p = (struct programs){ .clock = clock, .layout = layout };
	lock_init_inheriting(&p->pending_lock);
	pthread_rwlockattr_init(&attr);
	pthread_rwlockattr_setkind_np(&attr, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&p->lock, &attr);
	pthread_rwlockattr_destroy(&attr);
}

static void free_runs(void *latest)
{
	for (struct program_run *run = latest, *earlier; run; run = earlier) {
		earlier = run->earlier;
		space_fini(&run->space);
		free(run);
	}
}

static void free_file(void *code)
{
	free((char *)((struct mapped_code *)code)->file.path);
	free(code);
}

void programs_fini(struct programs *p)
{
	array_for_each (change, &p->pending)
		free((char *)change->record.name);
	array_free(&p->pending);
	array_free(&p->feeds);
	map_free_with(&p->by_pid, free_runs);
	map_free_with(&p->files, free_file);
	map_free(&p->rewrites);
}

static void note(struct programs *p, const struct sideband *r, uint64_t time, bool from_proc)
{
	bool maps = r->type == PERF_RECORD_MMAP2;
	struct change change = { *r, time, .from_proc = from_proc };

	if (maps			  ? !(r->prot & PROT_EXEC)
	    : r->type == PERF_RECORD_COMM ? !r->exec
					  : r->pid != r->tid)
		return;
	change.record.name = maps ? xstrdup(r->name) : NULL;
	pthread_mutex_lock(&p->pending_lock);
	change.order = p->pending.len;
	*array_push(&p->pending) = change;
	pthread_mutex_unlock(&p->pending_lock);
}

void programs_note_snapshot(struct programs *p, const struct sideband *record, uint64_t time)
{
	note(p, record, time, true);
}

void sideband_feed_init(struct sideband_feed *f, struct programs *p)
{
	f->programs = p;
	lock_init_inheriting(&f->lock);
	*array_push(&p->feeds) = f;
}

void sideband_feed_attach(struct sideband_feed *f, const struct perf_ring *ring)
{
	if (!f->programs)
		return;
	pthread_mutex_lock(&f->lock);
	f->ring = ring ? *ring : (struct perf_ring){ 0 };
	pthread_mutex_unlock(&f->lock);
}

static void note_loss(struct sideband_feed *f, uint64_t until)
{
	struct programs *p = f->programs;

	pthread_mutex_lock(&p->pending_lock);
	if (!p->lost_until || f->last_time < p->lost_from)
		p->lost_from = f->last_time;
	if (until > p->lost_until)
		p->lost_until = until;
	pthread_mutex_unlock(&p->pending_lock);
}

void sideband_feed_catch_up(struct sideband_feed *f, void *scratch)
{
	struct sideband parsed;

	pthread_mutex_lock(&f->lock);
	if (f->ring.control)
		perf_ring_refresh(&f->ring);
	for (const struct perf_event_header *record; (record = perf_ring_peek(&f->ring, scratch));
	     perf_ring_consume(&f->ring, record)) {
		uint64_t time = record_time(f->programs->layout, record);

		if (record->type == PERF_RECORD_LOST)
			note_loss(f, time);
		else if (sideband_parse(record, &parsed))
			note(f->programs, &parsed, time, false);
		f->last_time = time;
	}
	/* The kernel reports a loss only once the ring has room again. */
	if (f->ring.control &&
	    (1 - perf_ring_fill(&f->ring)) * (double)f->ring.size < SIDEBAND_MAX_BYTES)
		note_loss(f, record_clock_now(f->programs->clock));
	pthread_mutex_unlock(&f->lock);
}

static struct program_run *start_run(struct programs *p, uint32_t pid, uint64_t time,
				     struct program_run *parent)
{
	struct program_run *run = xcalloc(1, sizeof(*run));

	*run = (struct program_run){ .earlier = map_get_ptr(&p->by_pid, pid), .from = time };
	if (run->earlier)
		run->earlier->ended = time;
	if (parent) {
		run->space = (struct space){ .parent = &parent->space, .forked_at = time };
		parent->children++;
	}
	return map_put_ptr(&p->by_pid, pid, run);
}

static struct program_run *latest_run(struct programs *p, uint32_t pid)
{
	struct program_run *run = map_get_ptr(&p->by_pid, pid);

	return run ? run : start_run(p, pid, 0, NULL);
}

static const struct mapped_file *file_of(struct programs *p, const struct change *c)
{
	const struct sideband *m = &c->record;
	uint64_t seed = XXH3_64bits_withSeed(m->build_id.bytes, m->build_id.len, m->inode);
	uint64_t identity = XXH3_64bits_withSeed(m->name, strlen(m->name), seed);
	struct mapped_code *code;
	struct stat st = { 0 };

	/* A file without a build id can be rebuilt under the same path and inode. */
	if (!m->build_id.len && m->inode)
		stat(m->name, &st);
	code = map_find_or_add(&p->files,
			       identity + st.st_ctim.tv_sec * NS_PER_S + st.st_ctim.tv_nsec,
			       sizeof(*code));
	if (!code->file.path) {
		code->file = (struct mapped_file){ xstrdup(m->name), m->inode, m->build_id,
						   mapping_kind_of(m->name) };
		code->seen_realtime_ns =
			clock_ns(CLOCK_REALTIME) - (record_clock_now(p->clock) - c->time);
		code->rewrites = map_get(&p->rewrites, identity);
		map_put(&p->rewrites, identity, code->rewrites + 1);
	}
	return &code->file;
}

/* Returns the run whose mappings have changed, or NULL. */
static struct program_run *apply(struct programs *p, const struct change *c)
{
	const struct sideband *r = &c->record;
	struct program_run *run;

	if (r->type == PERF_RECORD_FORK || r->type == PERF_RECORD_COMM) {
		start_run(p, r->pid, c->time, r->exec ? NULL : latest_run(p, r->parent_pid));
		return NULL;
	}
	run = latest_run(p, r->pid);
	if (r->type == PERF_RECORD_EXIT) {
		run->ended = c->time;
		return NULL;
	}
	space_add(&run->space, &(struct mapping){ r->start, r->start + r->len, r->offset,
						  c->from_proc ? 0 : c->time, file_of(p, c) });
	return run;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

/* A JIT or a host of plug-ins maps the same addresses over and over. */
static void drop_replaced_mappings(struct program_run *run, uint64_t horizon)
{
	struct space *old = &run->space, kept = { old->parent, old->forked_at };
	struct map last = { 0 };

	array_for_each (m, &old->mappings) {
		if (m->from < horizon)
			map_put_ptr(&last, m->start ^ m->end << 20, m);
	}
	array_for_each (m, &old->mappings) {
		const struct mapping *later = map_get_ptr(&last, m->start ^ m->end << 20);

		if (!later || later <= m || later->start != m->start || later->end != m->end)
			space_add(&kept, m);
	}
	map_free(&last);
	space_fini(old);
	*old = kept;
	space_index(old);
}

/* Returns the latest of the runs that remain. */
static struct program_run *prune_runs(struct program_run *latest, uint32_t pid, uint64_t horizon)
{
	struct program_run **link = &latest;

	/* A process can outlive its main thread. */
	if (latest->ended && latest->ended < horizon && (!kill((int)pid, 0) || errno != ESRCH))
		latest->ended = horizon;
	for (struct program_run *run; (run = *link);) {
		if (run->children || !run->ended || run->ended >= horizon) {
			if (!run->children && run->space.mappings.len > 64)
				drop_replaced_mappings(run, horizon);
			link = &run->earlier;
			continue;
		}
		if (run->space.parent)
			((struct program_run *)run->space.parent)->children--;
		*link = run->earlier;
		run->earlier = NULL;
		free_runs(run);
	}
	return latest;
}

static void prune(struct programs *p, uint64_t horizon)
{
	struct map kept = { 0 };

	map_for_each (slot, &p->by_pid) {
		struct program_run *latest = prune_runs(slot->ptr, slot->key, horizon);

		if (latest)
			map_put_ptr(&kept, slot->key, latest);
	}
	map_free(&p->by_pid);
	p->by_pid = kept;
}

void programs_update(struct programs *p, uint64_t done_until)
{
	ARRAY(struct change) due = { 0 };
	ARRAY(struct program_run *) changed = { 0 };
	record_word scratch[RECORD_MAX_BYTES / 8];
	size_t later = 0;
	uint64_t now;

	pthread_rwlock_wrlock(&p->lock);
	now = record_clock_now(p->clock);
	array_for_each (feed, &p->feeds)
		sideband_feed_catch_up(*feed, scratch);
	/* A newer change may depend on one from a CPU that was read too early, so it waits. */
	pthread_mutex_lock(&p->pending_lock);
	array_for_each (c, &p->pending) {
		c->order = c - p->pending.items;
		*(c->time <= now ? array_push(&due) : &p->pending.items[later++]) = *c;
	}
	p->pending.len = later;
	pthread_mutex_unlock(&p->pending_lock);
	array_sort(&due, compare_changes);
	array_for_each (c, &due) {
		*array_push(&changed) = apply(p, c);
		free((char *)c->record.name);
	}
	array_for_each (run, &changed) {
		if (*run)
			space_index(&(*run)->space);
	}
	if (now - p->pruned_at > HISTORY_NS) {
		prune(p, done_until - MIN(done_until, HISTORY_NS));
		p->pruned_at = now;
	}
	pthread_rwlock_unlock(&p->lock);
	array_free(&due);
	array_free(&changed);
}

const struct space *programs_find(const struct programs *p, uint32_t pid, uint64_t time)
{
	const struct program_run *run = map_get_ptr(&p->by_pid, pid);

	while (run && run->from > time)
		run = run->earlier;
	return run ? &run->space : NULL;
}

bool programs_is_starting(const struct space *space, uint64_t time)
{
	const struct program_run *run = (const struct program_run *)space;

	return run && run->from && !space->parent && time - run->from < LONGEST_EXEC_NS;
}
