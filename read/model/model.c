#include "read/model/model.h"

#include "read/file/merge.h"

/* Forgetting visits everything, so it waits for so many records, and for half of what it kept. */
#define LEAST_GROWTH 4096

/* A space with fewer mappings is not compacted, and a thread keeps so many of its past names. */
#define LEAST_COMPACTED 4096
#define KEPT_NAMES 64

/* The values that one id has had. */
struct version {
	uint64_t from;
	void *value;
};

struct versions {
	struct version *items;
	size_t len, cap;
	uint64_t ended; /* when a thread with the id last exited, or 0 */
};

struct model {
	struct map names;	     /* by tid, to versions of a string */
	struct map owners;	     /* by tid, to versions of a pid */
	struct map programs;	     /* by pid, to versions of a struct program */
	struct map build_ids;	     /* by path, for records that carry none */
	struct map first_mapped;     /* by mapped file, to a time plus one */
	ARRAY(struct space *) grown; /* those with mappings that are not yet indexed */
	struct intern_pool *pool;
	struct merge *merge; /* while there may be more */
	uint64_t horizon;
	uint64_t epoch, kept, added; /* the entries that model_forget() left, and records since */
};

static struct version *latest(const struct map *map, uint32_t id)
{
	struct versions *v = map_get_ptr(map, id);

	return v ? &v->items[v->len - 1] : NULL;
}

static void add_version(struct map *map, uint32_t id, uint64_t from, const void *value)
{
	struct versions *v = map_find_or_add(map, id, sizeof(*v));

	*array_push(v) = (struct version){ from, (void *)value };
}

/* Narrows @who to the time for which the answer holds. */
static void *value_at(const struct map *map, uint32_t id, uint64_t time, struct identity *who)
{
	const struct versions *v = map_get_ptr(map, id);
	size_t low = 0, high = v ? v->len : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (v->items[middle].from <= time)
			low = middle + 1;
		else
			high = middle;
	}
	if (v && low < v->len)
		who->until = MIN(who->until, v->items[low].from);
	if (!low)
		return NULL;
	who->from = MAX(who->from, v->items[low - 1].from);
	return v->items[low - 1].value;
}

void model_search(const struct model *m, uint32_t pid, uint32_t tid, uint64_t time,
		  struct identity *who)
{
	*who = (struct identity){ .pid = pid, .tid = tid, .until = m->horizon };
	who->comm = value_at(&m->names, tid, time, who);
	who->program = value_at(&m->programs, pid, time, who);
}

uint32_t model_process_of(const struct model *m, uint32_t tid, uint64_t time)
{
	return (uintptr_t)value_at(&m->owners, tid, time, &(struct identity){ 0 });
}

uint64_t model_first_mapped(const struct model *m, const struct mapped_file *file)
{
	return map_get(&m->first_mapped, (uintptr_t)file) - 1;
}

static struct program *start_program(struct model *m, uint32_t pid, uint64_t from, uint64_t born)
{
	struct program *p = xcalloc(1, sizeof(*p));

	p->pid = pid;
	p->born = born;
	p->from = from;
	p->until = UINT64_MAX;
	add_version(&m->programs, pid, from, p);
	return p;
}

static struct program *current_program(struct model *m, uint32_t pid)
{
	struct version *v = latest(&m->programs, pid);

	return v ? v->value : start_program(m, pid, 0, 0);
}

static void take_fork(struct model *m, const struct sideband *s, uint64_t time)
{
	const struct version *parent_name = latest(&m->names, s->parent_tid);
	const char *name = parent_name ? parent_name->value : NULL;
	const struct program *parent;
	struct program *child;

	add_version(&m->names, s->tid, time, name);
	add_version(&m->owners, s->tid, time, (const void *)(uintptr_t)s->pid);
	if (s->pid != s->tid || s->pid == s->parent_pid) {
		current_program(m, s->pid)->other_threads++;
		return;
	}
	parent = current_program(m, s->parent_pid);
	child = start_program(m, s->pid, time, time);
	child->name = name;
	child->space.parent = &parent->space;
	child->space.forked_at = time;
}

static void take_comm(struct model *m, const struct sideband *s, uint64_t time, bool from_proc)
{
	const char *name = intern_string(m->pool, s->name);
	struct version *known = latest(&m->names, s->tid);
	struct program *p = current_program(m, s->pid);

	if (!from_proc)
		add_version(&m->names, s->tid, time, name);
	else if (known && !known->value)
		known->value = (void *)name;
	p->other_threads += !known && s->pid != s->tid;
	if (s->exec) {
		p->until = time;
		p = start_program(m, s->pid, time, p->born);
	}
	if (s->pid == s->tid && !p->name)
		p->name = name;
}

static void take_exit(struct model *m, const struct sideband *s, uint64_t time)
{
	struct program *p = current_program(m, s->pid);
	struct versions *name = map_get_ptr(&m->names, s->tid),
			*owner = map_get_ptr(&m->owners, s->tid);

	if (name)
		name->ended = time;
	if (owner)
		owner->ended = time;
	if (s->pid == s->tid)
		p->main_thread_ended = true;
	else if (p->other_threads)
		p->other_threads--;
	if (p->main_thread_ended && !p->other_threads)
		p->until = time;
}

/* A file that /proc shows was there from the start, unless it was seen being mapped since. */
static bool was_mapped_meanwhile(const struct space *space, const struct mapping *m)
{
	if (!m->file->inode && !m->file->build_id.len)
		return false;
	/* Bounded, because a process can have tens of thousands of mappings. */
	for (size_t i = 0; i < MIN(space->mappings.len, 1024); i++) {
		const struct mapping *other = &space->mappings.items[i];

		if (other->from && other->start < m->end && m->start < other->end)
			return true;
	}
	return false;
}

static void take_mapping(struct model *m, const struct sideband *s, uint64_t time, bool from_proc)
{
	struct space *space = &current_program(m, s->pid)->space;
	struct mapping mapping = {
		.start = s->start,
		.end = s->start + s->len,
		.offset = s->offset,
		.from = time,
		.prot = s->prot,
		.flags = s->flags,
	};
	const struct build_id *listed;
	struct mapped_file file;

	if (mapping.end <= mapping.start)
		return;
	memset(&file, 0, sizeof(file)); /* its padding is compared too */
	file.path = intern_string(m->pool, s->name);
	file.inode = s->inode;
	listed = map_get_ptr(&m->build_ids, (uintptr_t)file.path);
	file.build_id = listed && !s->build_id.len ? *listed : s->build_id;
	file.build_id.len = MIN(file.build_id.len, BUILD_ID_MAX);
	file.kind = mapping_kind_of(s->name);
	mapping.file = intern(m->pool, &file, sizeof(file));
	if (from_proc && !was_mapped_meanwhile(space, &mapping))
		mapping.from = 0;
	if (!map_get(&m->first_mapped, (uintptr_t)mapping.file) || !mapping.from)
		map_put(&m->first_mapped, (uintptr_t)mapping.file, mapping.from + 1);
	if (space->mappings.len == space_indexed(space))
		*array_push(&m->grown) = space;
	space_add(space, &mapping);
}

/* A thread that forks before /proc has been read must already have its name to pass on. */
static void take_old_names(struct model *m, struct recording *r)
{
	struct map renamed = { 0 };
	struct merge *merge;
	struct sideband s;
	uint64_t until = 0;

	array_for_each (chunk, &r->chunks)
		until = chunk->kind == CHUNK_SNAPSHOT ? MAX(until, chunk->max_time) : until;
	merge = merge_open(r, SIDEBAND_KINDS, 0, until);
	for (struct merged item; until && merge_next(merge, &item);) {
		if (!sideband_parse(item.decoded.record, &s) ||
		    (s.type != PERF_RECORD_COMM &&
		     (s.type != PERF_RECORD_FORK || item.chunk->kind == CHUNK_SNAPSHOT)))
			continue;
		if (item.chunk->kind == CHUNK_SNAPSHOT && !map_get(&renamed, s.tid)) {
			add_version(&m->names, s.tid, 0, intern_string(m->pool, s.name));
			current_program(m, s.pid)->other_threads += s.pid != s.tid;
		}
		map_put(&renamed, s.tid, 1);
	}
	merge_close(merge);
	map_free(&renamed);
}

struct model *model_build(struct recording *r, struct intern_pool *pool)
{
	struct model *m = xcalloc(1, sizeof(*m));

	m->merge = merge_open(r, SIDEBAND_KINDS, 0, UINT64_MAX);
	m->pool = pool;
	array_for_each (entry, &r->meta.build_ids)
		map_put_ptr(&m->build_ids, (uintptr_t)intern_string(pool, entry->path), &entry->id);
	/* The idle task is in no record and not in /proc. */
	add_version(&m->names, 0, 0, intern_string(m->pool, "swapper"));
	current_program(m, 0)->name = intern_string(m->pool, "swapper");
	take_old_names(m, r);
	model_extend(m, r);
	return m;
}

void model_extend(struct model *m, const struct recording *r)
{
	struct merged item;
	struct sideband s;

	while (merge_next(m->merge, &item)) {
		bool from_proc = item.chunk->kind == CHUNK_SNAPSHOT;

		if (!sideband_parse(item.decoded.record, &s))
			continue;
		m->added++;
		if (s.type == PERF_RECORD_FORK && from_proc)
			current_program(m, s.pid)->born = s.happened;
		else if (s.type == PERF_RECORD_FORK)
			take_fork(m, &s, item.decoded.time);
		else if (s.type == PERF_RECORD_EXIT)
			take_exit(m, &s, item.decoded.time);
		else if (s.type == PERF_RECORD_COMM)
			take_comm(m, &s, item.decoded.time, from_proc);
		else if (s.type == PERF_RECORD_MMAP2)
			take_mapping(m, &s, item.decoded.time, from_proc);
	}
	array_for_each (space, &m->grown)
		space_index(*space);
	array_free(&m->grown);
	m->horizon = r->horizon;
	if (!r->live) {
		merge_close(m->merge);
		m->merge = NULL;
	}
}

static void free_versions(void *versions)
{
	free(((struct versions *)versions)->items);
	free(versions);
}

static void free_program(struct program *p)
{
	space_fini(&p->space);
	free(p);
}

static void free_programs(void *programs)
{
	array_for_each (v, (struct versions *)programs)
		free_program(v->value);
	free_versions(programs);
}

bool model_has_grown(const struct model *m)
{
	return m->added >= MAX(LEAST_GROWTH, m->kept / 2);
}

uint64_t model_epoch(const struct model *m)
{
	return m->epoch;
}

static void forget_threads(struct model *m, struct map *threads, uint64_t before)
{
	struct map kept = { 0 };

	map_for_each (slot, threads) {
		struct versions *v = slot->ptr;
		size_t gone = 0;

		while (gone < v->len &&
		       ((v->ended && v->ended < before && v->items[gone].from <= v->ended) ||
			(gone + KEPT_NAMES < v->len && v->items[gone + 1].from < before)))
			gone++;
		v->len -= gone;
		memmove(v->items, v->items + gone, v->len * sizeof(*v->items));
		m->kept += v->len;
		if (v->len)
			map_put_ptr(&kept, slot->key, v);
		else
			free_versions(v);
	}
	map_free(threads);
	*threads = kept;
}

struct fork_times {
	uint64_t *items;
	size_t len, cap;
};

/* Returns a map from each space that is still needed to the times of its forks that are. */
static struct map find_needed(const struct model *m, uint64_t before)
{
	struct map needed = { 0 };

	map_for_each (slot, &m->programs) {
		array_for_each (v, (struct versions *)slot->ptr) {
			const struct program *p = v->value;
			const struct space *s = &p->space;
			bool is_new = p->until >= before && !map_get(&needed, (uintptr_t)s);

			if (is_new)
				map_find_or_add(&needed, (uintptr_t)s, sizeof(struct fork_times));
			for (; is_new && s->parent; s = s->parent) {
				struct fork_times *forks;

				is_new = !map_get(&needed, (uintptr_t)s->parent);
				forks = map_find_or_add(&needed, (uintptr_t)s->parent,
							sizeof(*forks));
				*array_push(forks) = s->forked_at;
			}
		}
	}
	return needed;
}

static void forget_programs(struct model *m, struct versions *programs, const struct map *needed,
			    uint64_t before)
{
	size_t kept = 0;

	array_for_each (v, programs) {
		struct program *p = v->value;
		struct fork_times *forks = map_get_ptr(needed, (uintptr_t)&p->space);

		if (!forks) {
			free_program(p);
			continue;
		}
		if (p->space.mappings.len >= LEAST_COMPACTED) {
			array_sort(forks, compare_words);
			space_compact(&p->space, before, forks->items, forks->len);
		}
		array_free(forks);
		m->kept += 1 + p->space.mappings.len;
		programs->items[kept++] = *v;
	}
	programs->len = kept;
}

void model_forget(struct model *m, uint64_t before, struct map *pids)
{
	struct map needed = find_needed(m, before);

	m->epoch++;
	m->kept = m->added = 0;
	forget_threads(m, &m->names, before);
	forget_threads(m, &m->owners, before);
	map_for_each (slot, &m->programs) {
		forget_programs(m, slot->ptr, &needed, before);
		if (!((struct versions *)slot->ptr)->len)
			map_put(pids, slot->key, 1);
	}
	map_for_each (slot, pids) {
		if (map_get(&m->programs, slot->key))
			free_versions(map_remove(&m->programs, slot->key));
	}
	map_free_values(&needed);
}

void model_free(struct model *m)
{
	if (!m)
		return;
	if (m->merge)
		merge_close(m->merge);
	map_free_with(&m->names, free_versions);
	map_free_with(&m->owners, free_versions);
	map_free_with(&m->programs, free_programs);
	map_free(&m->build_ids);
	map_free(&m->first_mapped);
	free(m);
}
