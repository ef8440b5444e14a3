#include "record/names/code_map.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/units.h"
#include "symbols/jit.h"
#include "symbols/ranges.h"

/* These bound the memory: processes and their mappings at one time, and offsets in one part. */
#define MAX_ENTRIES 1000000
#define MAX_OFFSETS 2000000

/* As in an address space, this is the most forks in a row whose mappings are inherited. */
#define MAX_ANCESTORS 256

/* A library that is loaded again and again comes back among this many of the latest mappings. */
#define RECENT_RANGES 256

#define PRUNE_INTERVAL_NS (2 * NS_PER_S)

struct code_range {
	uint64_t start, end, offset;
	struct code_file *file;
};

struct code_ranges {
	struct code_range *items;
	size_t len, cap;
};

struct code_process {
	uint32_t parent;
	uint64_t born_realtime_ns;
	struct code_file *jit;
	uint64_t jit_start, jit_end; /* all its generated code is between these */
	uint64_t ended_by;	     /* when it was found to be gone, on CLOCK_MONOTONIC; or 0 */
	bool is_needed;
	struct code_ranges ranges;
};

static struct code_file *add_file(struct code_map *map, struct hit_code code, struct file_user user)
{
	struct code_file *file = xcalloc(1, sizeof(*file));

	*file = (struct code_file){ code, user };
	*array_push(&map->files) = file;
	if (map->notify_fd >= 0)
		eventfd_write(map->notify_fd, 1);
	return file;
}

void code_map_init(struct code_map *map, uint64_t to_realtime, size_t spare_descriptors)
{
	*map = (struct code_map){ .notify_fd = -1,
				  .to_realtime = to_realtime,
				  .held.spare_descriptors = spare_descriptors,
				  .examined = 1 };
	lock_init_inheriting(&map->lock);
	hit_queue_init(&map->hits);
	add_file(map, (struct hit_code){ .path = xstrdup(KERNEL_PATH) }, (struct file_user){ 0 });
}

void code_map_fini(struct code_map *map)
{
	if (!map->files.len)
		return;
	array_for_each (file, &map->files) {
		free((*file)->code.path);
		map_free(&(*file)->offsets);
		free(*file);
	}
	map_for_each (slot, &map->processes)
		array_free(&((struct code_process *)slot->ptr)->ranges);
	held_files_free(&map->held);
	array_free(&map->files);
	map_free(&map->files_by_identity);
	map_free_values(&map->processes);
	pthread_mutex_destroy(&map->lock);
	hit_queue_fini(&map->hits);
}

static struct code_process *process_of(struct code_map *map, uint32_t pid)
{
	return map_find_or_add(&map->processes, pid, sizeof(struct code_process));
}

static struct code_file *file_of(struct code_map *map, const struct sideband *m, uint64_t time)
{
	uint64_t seed = XXH3_64bits_withSeed(m->build_id.bytes, m->build_id.len, m->inode);
	uint64_t key = XXH3_64bits_withSeed(m->name, strlen(m->name), seed);
	struct code_file *file = map_get_ptr(&map->files_by_identity, key);

	if (!file) {
		file = add_file(map,
				(struct hit_code){ xstrdup(m->name), m->inode, m->build_id, time },
				(struct file_user){ m->pid, m->start, m->start + m->len });
		map_put_ptr(&map->files_by_identity, key, file);
	}
	file->code.seen_realtime_ns = MIN(file->code.seen_realtime_ns, time);
	return file;
}

static struct code_file *jit_of(struct code_map *map, struct code_process *p, uint32_t pid)
{
	if (!p->jit)
		p->jit = add_file(map,
				  (struct hit_code){ .path = xasprintf(JIT_PATH_FORMAT, pid),
						     .seen_realtime_ns = p->born_realtime_ns,
						     .is_jit = true },
				  (struct file_user){ pid });
	return p->jit;
}

static void note_mapping(struct code_map *map, const struct sideband *m, uint64_t time)
{
	struct code_process *p = process_of(map, m->pid);
	struct code_range range = { m->start, m->start + m->len, m->offset };

	if (mapping_holds_jit(mapping_kind_of(m->name), &m->build_id)) {
		jit_of(map, p, m->pid);
		p->jit_start = p->jit_end ? MIN(p->jit_start, range.start) : range.start;
		p->jit_end = MAX(p->jit_end, range.end);
		return;
	}
	range.file = file_of(map, m, time);
	if (jit_is_dump(m->name))
		jit_of(map, p, m->pid)->jit_dump = range.file;
	for (size_t i = p->ranges.len; i > p->ranges.len - MIN(p->ranges.len, RECENT_RANGES); i--) {
		if (!memcmp(&p->ranges.items[i - 1], &range, sizeof(range)))
			return;
	}
	*array_push(&p->ranges) = range;
	map->entries++;
}

static void note_fork(struct code_map *map, const struct sideband *fork, uint64_t time)
{
	struct code_process *p = process_of(map, fork->pid);

	p->parent = fork->parent_pid;
	/* Readers pass records on in any order, so a JIT's mapping may have come first. */
	if (p->jit)
		p->jit->code.seen_realtime_ns = time;
	p->born_realtime_ns = time;
	p->ended_by = 0;
	p->is_needed = true;
}

void code_map_note(struct code_map *map, const struct sideband *record, uint64_t time)
{
	bool is_fork = record->type == PERF_RECORD_FORK && record->pid == record->tid;

	if (!is_fork && !(record->type == PERF_RECORD_MMAP2 && (record->prot & PROT_EXEC)))
		return;
	pthread_mutex_lock(&map->lock);
	if (map->entries + map->processes.len >= MAX_ENTRIES)
		map->has_too_many_mappings = true;
	else
		(is_fork ? note_fork : note_mapping)(map, record, time + map->to_realtime);
	pthread_mutex_unlock(&map->lock);
}

void code_map_hold_files(struct code_map *map)
{
	for (;; map->examined++) {
		struct code_file *file;
		struct hit_code code;

		pthread_mutex_lock(&map->lock);
		file = map->examined < map->files.len ? map->files.items[map->examined] : NULL;
		if (file)
			code = file->code;
		pthread_mutex_unlock(&map->lock);
		if (!file)
			return;
		held_files_add(&map->held, &file->user, &code);
		pthread_mutex_lock(&map->lock);
		code.seen_realtime_ns = file->code.seen_realtime_ns;
		file->code = code;
		pthread_mutex_unlock(&map->lock);
	}
}

static struct code_process *find_process(const struct code_map *map, uint32_t pid)
{
	return pid ? map_get_ptr(&map->processes, pid) : NULL;
}

/* Copies the ranges of @pid and its ancestors, so that the lock is held only for a moment. */
static void collect_ranges(struct code_map *map, uint32_t pid, struct code_ranges *ranges)
{
	const struct code_process *p;

	ranges->len = 0;
	pthread_mutex_lock(&map->lock);
	p = find_process(map, pid);
	if (pid == HIT_KERNEL)
		*array_push(ranges) = (struct code_range){ 0, UINT64_MAX, 0, map->files.items[0] };
	if (p && p->jit)
		*array_push(ranges) =
			(struct code_range){ p->jit_start, p->jit_end, p->jit_start, p->jit };
	for (int i = 0; p && i <= MAX_ANCESTORS; i++, p = find_process(map, p->parent)) {
		array_for_each (range, &p->ranges)
			*array_push(ranges) = *range;
	}
	pthread_mutex_unlock(&map->lock);
}

/* The hits from @low to @end are those of one process, by address. */
static void resolve_range(struct code_map *map, const struct code_range *range,
			  const struct hit *low, const struct hit *end)
{
	struct map *offsets = &range->file->offsets;

	for (const struct hit *high = end; low < high;) {
		const struct hit *middle = low + (high - low) / 2;

		if (middle->address < range->start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < end && low->address < range->end; low++) {
		uint64_t offset = low->address - range->start + range->offset;

		if (map_get(offsets, offset))
			continue;
		if (map->offset_count >= MAX_OFFSETS) {
			map->has_too_many_offsets = true;
			return;
		}
		map_put(offsets, offset, 1);
		map->offset_count++;
	}
}

/* Sorts by process and then by address, with two radix sorts that beat one qsort(). */
static void sort_hits(struct hit *hits, size_t count)
{
	struct range_list list = { xrealloc(NULL, count, sizeof(*list.items)), count, count };

	for (size_t i = 0; i < count; i++)
		list.items[i] = (struct address_range){ hits[i].address, .value = hits[i].pid };
	range_list_sort(&list);
	array_for_each (hit, &list)
		*hit = (struct address_range){ hit->value, .value = hit->start };
	range_list_sort(&list);
	for (size_t i = 0; i < count; i++)
		hits[i] = (struct hit){ list.items[i].value, list.items[i].start };
	array_free(&list);
}

static void resolve_batch(struct code_map *map, const struct hit_batch *batch)
{
	const struct hit *first = batch->hits.items, *end = first + batch->hits.len;
	struct code_ranges ranges = { 0 };

	sort_hits(batch->hits.items, batch->hits.len);
	for (const struct hit *next = first; first < end; first = next) {
		while (next < end && next->pid == first->pid)
			next++;
		collect_ranges(map, first->pid, &ranges);
		array_for_each (range, &ranges)
			resolve_range(map, range, first, next);
	}
	array_free(&ranges);
}

void code_map_resolve(struct code_map *map, uint64_t cut, uint64_t until)
{
	struct hit_batch batch;

	for (size_t kept = 0;
	     hit_queue_peek(&map->hits, kept, &batch) && batch.queued_at < until;) {
		resolve_batch(map, &batch);
		if (batch.queued_at >= cut && !batch.ends_part)
			kept++;
		else
			hit_queue_remove(&map->hits, kept);
	}
}

bool code_map_take(struct code_map *map, size_t index, struct hit_code *code)
{
	struct code_file *file;

	pthread_mutex_lock(&map->lock);
	file = index < map->files.len ? map->files.items[index] : NULL;
	if (file)
		*code = file->code;
	if (file && file->jit_dump)
		code->jit_dump_path =
			file->jit_dump->code.reachable_path ?: file->jit_dump->code.path;
	pthread_mutex_unlock(&map->lock);
	if (!file)
		return false;
	map_for_each (slot, &file->offsets)
		*array_push(&code->offsets) = slot->key;
	/* Neighbours share their names, so in order they compress best. */
	array_sort(&code->offsets, compare_words);
	map->offset_count -= file->offsets.len;
	map_free(&file->offsets);
	return true;
}

static struct pid_list list_processes(struct code_map *map, bool with_ended)
{
	struct pid_list pids = { 0 };

	pthread_mutex_lock(&map->lock);
	map_for_each (slot, &map->processes) {
		if (slot->key && (with_ended || !((struct code_process *)slot->ptr)->ended_by))
			*array_push(&pids) = slot->key;
	}
	pthread_mutex_unlock(&map->lock);
	return pids;
}

struct pid_list code_map_processes(struct code_map *map)
{
	return list_processes(map, false);
}

/* A forked process runs its ancestors' code, so they are needed for as long as it is. */
static void examine_process(struct code_map *map, uint32_t pid, uint64_t resolved_until)
{
	bool has_ended = kill((int)pid, 0) && errno == ESRCH;
	struct code_process *p;

	pthread_mutex_lock(&map->lock);
	p = find_process(map, pid);
	if (!has_ended || !p->ended_by)
		p->ended_by = has_ended ? clock_ns(CLOCK_MONOTONIC) : 0;
	if (has_ended && p->ended_by + HIT_SET_AGE_NS + NS_PER_S < resolved_until)
		p = NULL;
	for (int i = 0; p && i <= MAX_ANCESTORS; i++, p = find_process(map, p->parent))
		p->is_needed = true;
	pthread_mutex_unlock(&map->lock);
}

static void forget_unless_needed(struct code_map *map, uint32_t pid)
{
	struct code_process *p;

	pthread_mutex_lock(&map->lock);
	p = find_process(map, pid);
	if (p->is_needed) {
		p->is_needed = false;
	} else {
		map->entries -= p->ranges.len;
		array_free(&p->ranges);
		free(map_remove(&map->processes, pid));
	}
	pthread_mutex_unlock(&map->lock);
}

/* The lock is taken for one process at a time, because real-time readers wait for it. */
void code_map_prune(struct code_map *map, uint64_t resolved_until)
{
	struct pid_list pids;

	if (resolved_until < map->pruned_at + PRUNE_INTERVAL_NS)
		return;
	map->pruned_at = resolved_until;
	pids = list_processes(map, true);
	array_for_each (pid, &pids)
		examine_process(map, *pid, resolved_until);
	array_for_each (pid, &pids)
		forget_unless_needed(map, *pid);
	array_free(&pids);
}

static void warn_if(bool happened, const char *cause)
{
	if (happened)
		warning("some names were not stored, because %s. They are still found while the "
			"binaries are unchanged, and `umrec pack` stores them.",
			cause);
}

void code_map_warn(const struct code_map *map)
{
	warn_if(map->hits.overflowed, "new code addresses came faster than they could be noted");
	warn_if(map->has_too_many_mappings,
		"there were over 1,000,000 processes and code mappings at one time");
	warn_if(map->has_too_many_offsets, "over 2,000,000 different code addresses were hit");
	if (map->held.lacked_descriptors)
		warning("some code that was deleted, or is in another mount namespace, has no "
			"stored names, because umrec holds at most 1,024 such files open, and no "
			"more than `ulimit -n` allows. Report with --symfs.");
}
