#include "read/passes/slices.h"

/* A program that begins slices and never ends them must not make each sample slow. */
#define MAX_OPEN 256
#define MAX_ANCESTORS 64

struct open_slice {
	const char *name; /* interned */
	struct client_record begin;
	uint64_t start, until; /* the second is 0 while it waits for an end */
	uint32_t lane;
	bool is_phase, wanted, within_marker;
};

struct scope {
	ARRAY(struct open_slice) open; /* the innermost is the last */
	uint64_t last_time;
	uint64_t overflow;  /* slices that were not opened, and whose ends are yet to come */
	uint32_t parent;    /* of a process */
	struct map threads; /* of a process: those that have made markers */
};

struct slices {
	const struct analysis *a;
	const struct names *wanted;
	struct map threads, processes;
	struct scope recording;
	size_t open_in_processes;
	struct slice_names holding;
	slice_fn *take;
	void *context;
};

struct slices *slices_new(const struct analysis *a, const struct names *wanted)
{
	struct slices *p = xcalloc(1, sizeof(*p));

	*p = (struct slices){ .a = a, .wanted = wanted };
	return p;
}

void slices_on_slice(struct slices *p, slice_fn *take, void *context)
{
	p->take = take;
	p->context = context;
}

/* No two events of a scope get the same time, so slices nest whatever order they are listed in. */
static uint64_t stamp(struct scope *s, uint64_t time)
{
	return s->last_time = MAX(time, s->last_time + 1);
}

static void close_slice(struct slices *p, struct scope *s, size_t index, uint64_t time,
			bool unfinished)
{
	struct open_slice *o = &s->open.items[index];

	if (p->take && !o->until)
		p->take(p->context,
			&(struct slice){ &o->begin, o->start, stamp(s, time), o->lane, o->is_phase,
					 unfinished && !o->is_phase, o->within_marker });
	p->open_in_processes -= o->begin.marker.scope == SCOPE_PROCESS;
	free((char *)o->begin.text);
	memmove(o, o + 1, (--s->open.len - index) * sizeof(*o));
}

static void close_all(struct slices *p, struct scope *s, uint64_t time)
{
	while (s && s->open.len)
		close_slice(p, s, s->open.len - 1, time, true);
}

static void end_scope(struct slices *p, struct scope *s, uint64_t time)
{
	if (!s)
		return;
	close_all(p, s, time);
	array_free(&s->open);
	map_free(&s->threads);
	free(s);
}

static void close_scopes(struct slices *p, struct map *scopes, uint64_t time)
{
	map_for_each (slot, scopes)
		end_scope(p, slot->ptr, time);
	map_free(scopes);
}

static struct scope *scope_in(struct map *scopes, uint64_t key)
{
	return map_find_or_add(scopes, key, sizeof(struct scope));
}

void slices_finish(struct slices *p, uint64_t time)
{
	close_scopes(p, &p->threads, time);
	close_scopes(p, &p->processes, time);
	close_all(p, &p->recording, time);
	array_free(&p->recording.open);
}

void slices_free(struct slices *p)
{
	if (!p)
		return;
	p->take = NULL;
	slices_finish(p, 0);
	array_free(&p->holding);
	free(p);
}

/* A process stays within its grandparent's slices when its parent is forgotten. */
void slices_forget(struct slices *p, const struct map *pids)
{
	map_for_each (slot, &p->processes) {
		struct scope *s = slot->ptr;
		const struct scope *parent;

		for (int i = 0; i < MAX_ANCESTORS && map_get(pids, s->parent) &&
				(parent = map_get_ptr(&p->processes, s->parent));
		     i++)
			s->parent = parent->parent;
	}
	map_for_each (slot, pids)
		end_scope(p, map_remove(&p->processes, slot->key), 0);
}

static void expire(struct slices *p, struct scope *s, uint64_t time)
{
	for (size_t i = s->open.len; i--;) {
		if (s->open.items[i].until && s->open.items[i].until <= time)
			close_slice(p, s, i, time, false);
	}
}

static uint32_t free_lane(const struct scope *s)
{
	bool taken[MAX_OPEN] = { 0 };
	uint32_t lane = 0;

	array_for_each (o, &s->open)
		taken[o->lane] |= !o->until;
	while (taken[lane])
		lane++;
	return lane;
}

/* Returns false if the scope has too many open slices. */
static bool open_slice(struct slices *p, struct scope *s, const struct client_record *r)
{
	const char *name = client_string(r, 0);
	struct open_slice o = { .begin = *r, .is_phase = r->marker.kind == MARKER_INSTANT };

	if (s->open.len && s->open.items[0].is_phase)
		close_slice(p, s, 0, r->time, false);
	if (s->open.len == MAX_OPEN) {
		s->overflow += r->marker.kind == MARKER_BEGIN;
		return false;
	}
	o.name = symbolizer_intern(p->a->symbolizer, name, strlen(name));
	o.begin.text = xmemdup(r->text, r->text_bytes);
	o.begin.frames = NULL;
	o.begin.frame_count = 0;
	o.start = stamp(s, r->time);
	o.until = r->marker.kind == MARKER_SLICE ? MAX(r->time + r->marker.number, 1) : 0;
	o.lane = free_lane(s);
	array_for_each (wanted, p->wanted)
		o.wanted |= !strcmp(*wanted, name);
	p->open_in_processes += r->marker.scope == SCOPE_PROCESS;
	*array_push(&s->open) = o;
	return true;
}

/* On a thread slices nest, so ending an outer one ends those inside it. */
static void end_slice(struct slices *p, struct scope *s, const struct client_record *r)
{
	const char *name = client_string(r, 0);
	size_t at = s->open.len;

	if (s->overflow) {
		s->overflow--;
		return;
	}
	while (at && (s->open.items[at - 1].until ||
		      (*name && strcmp(s->open.items[at - 1].name, name) != 0)))
		at--;
	for (size_t i = s->open.len; at && i >= at; i--) {
		if (i == at || (r->marker.scope == SCOPE_THREAD && !s->open.items[i - 1].until))
			close_slice(p, s, i - 1, r->time, i > at);
	}
}

static struct scope *scope_of(struct slices *p, const struct client_record *r)
{
	if (r->marker.scope == SCOPE_THREAD)
		return scope_in(&p->threads, r->tid);
	if (r->marker.scope == SCOPE_PROCESS)
		return scope_in(&p->processes, r->pid);
	if (r->marker.scope == SCOPE_RECORDING)
		return &p->recording;
	/* A track has a key that no thread has. */
	return scope_in(&p->threads,
			(uintptr_t)symbolizer_intern(p->a->symbolizer, client_string(r, 2),
						     strlen(client_string(r, 2))) +
				((uint64_t)r->pid << 40 | 1ULL << 63));
}

static bool begins_slice(const struct scope *s, const struct marker_values *m)
{
	if (m->kind == MARKER_INSTANT)
		return (m->scope == SCOPE_PROCESS || m->scope == SCOPE_RECORDING) &&
		       (!s->open.len || s->open.items[0].is_phase);
	return m->kind == MARKER_BEGIN || (m->kind == MARKER_SLICE && m->scope != SCOPE_TRACK);
}

static bool look_in(struct slices *p, struct scope *s, struct item *item)
{
	bool wanted = false;

	if (!s || !s->open.len)
		return false;
	expire(p, s, item->time);
	if (s->open.len && !item->marker)
		item->marker = s->open.items[s->open.len - 1].name;
	array_for_each (o, &s->open) {
		wanted |= o->wanted;
		*array_push(&p->holding) = o->name;
	}
	return wanted;
}

/* A GPU's work has no thread, so it is within a slice while any thread of its process is. */
static bool look_in_threads(struct slices *p, struct item *item, uint32_t pid)
{
	const struct scope *process = map_get_ptr(&p->processes, pid);
	bool wanted = false;

	if (!process)
		return false;
	map_for_each (slot, &process->threads)
		wanted |= look_in(p, map_get_ptr(&p->threads, slot->key), item);
	return wanted;
}

static bool label(struct slices *p, struct item *item, uint32_t pid, uint32_t tid)
{
	bool is_gpus = !tid && item->client && item->client->type != CLIENT_MARKER;
	bool wanted = is_gpus ? look_in_threads(p, item, pid)
			      : look_in(p, map_get_ptr(&p->threads, tid), item);
	struct scope *s;

	for (int i = 0;
	     p->open_in_processes && i < MAX_ANCESTORS && (s = map_get_ptr(&p->processes, pid));
	     i++, pid = s->parent)
		wanted |= look_in(p, s, item);
	return look_in(p, &p->recording, item) || wanted || !p->wanted->len;
}

static bool take_marker(struct slices *p, struct item *item)
{
	const struct client_record *r = item->client;
	struct scope *s = scope_of(p, r);
	bool opened, wanted;

	if (r->marker.scope == SCOPE_THREAD)
		map_put(&scope_in(&p->processes, r->pid)->threads, r->tid, 1);
	expire(p, s, r->time);
	opened = begins_slice(s, &r->marker) && open_slice(p, s, r);
	wanted = look_in(p, s, item);
	wanted |= label(p, item, r->pid, r->tid);
	if (opened && r->marker.kind != MARKER_SLICE)
		s->open.items[s->open.len - 1].within_marker = wanted;
	if (r->marker.kind == MARKER_END)
		end_slice(p, s, r);
	return wanted;
}

static void take_sideband(struct slices *p, const struct item *item)
{
	struct identity who;
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	/* A carried fork with a parent process and no parent thread only passes on live blocks. */
	if (s.type == PERF_RECORD_FORK && s.pid == s.tid && (s.parent_tid || !s.parent_pid)) {
		end_scope(p, map_remove(&p->processes, s.pid), item->time);
		scope_in(&p->processes, s.pid)->parent = s.parent_pid;
	}
	if (s.type == PERF_RECORD_EXIT || (s.type == PERF_RECORD_COMM && s.exec))
		end_scope(p, map_remove(&p->threads, s.tid), item->time);
	if (s.type != PERF_RECORD_EXIT)
		return;
	if (map_get(&p->processes, s.pid))
		map_remove(&scope_in(&p->processes, s.pid)->threads, s.tid);
	model_search(p->a->model, s.pid, s.tid, item->time, &who);
	if (who.program && who.program->until <= item->time)
		close_all(p, map_get_ptr(&p->processes, s.pid), item->time);
}

const struct slice_names *slices_holding(const struct slices *p)
{
	return &p->holding;
}

bool slices_take(struct slices *p, struct item *item)
{
	p->holding.len = 0;
	if (item->client && item->client->type == CLIENT_MARKER)
		return take_marker(p, item);
	if (item->client)
		return label(p, item, item->client->pid, item->client->tid);
	if (item_is_sampled(item))
		return label(p, item, item->sample.pid, item->sample.tid);
	if (item->type == ITEM_SIDEBAND)
		take_sideband(p, item);
	return true;
}
