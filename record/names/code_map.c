#include "record/names/code_map.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/lock.h"
#include "record/target/thread_ids.h"

/* Bounds the memory of a recording that lasts for days. */
#define MAX_ENTRIES 500000
#define MAX_ANCESTORS 16

struct code_range {
	uint64_t start, end, offset;
	struct code_file *file;
};

struct code_process {
	uint32_t parent;
	uint64_t born_realtime_ns;
	struct code_file *jit;
	bool has_ended, is_needed;
	ARRAY(struct code_range) ranges;
};

static struct code_file *add_file(struct code_map *map, struct hit_code code, uint32_t pid)
{
	struct code_file *file = xcalloc(1, sizeof(*file));

	*file = (struct code_file){ code, pid, -1 };
	*array_push(&map->files) = file;
	if (map->notify_fd >= 0)
		eventfd_write(map->notify_fd, 1);
	return file;
}

void code_map_init(struct code_map *map, uint64_t to_realtime, size_t spare_descriptors)
{
	*map = (struct code_map){ .notify_fd = -1,
				  .to_realtime = to_realtime,
				  .spare_descriptors = spare_descriptors,
				  .examined = 1 };
	lock_init_inheriting(&map->lock);
	add_file(map, (struct hit_code){ .path = xstrdup(KERNEL_PATH) }, 0);
}

void code_map_fini(struct code_map *map)
{
	if (!map->files.len)
		return;
	array_for_each (file, &map->files) {
		if ((*file)->held_fd >= 0)
			close((*file)->held_fd);
		free((*file)->code.path);
		free((*file)->code.reachable_path);
		array_free(&(*file)->code.offsets);
		free(*file);
	}
	map_for_each (slot, &map->processes)
		array_free(&((struct code_process *)slot->ptr)->ranges);
	array_free(&map->files);
	map_free(&map->files_by_identity);
	map_free_values(&map->processes);
	pthread_mutex_destroy(&map->lock);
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
				m->pid);
		map_put_ptr(&map->files_by_identity, key, file);
	}
	file->code.seen_realtime_ns = MIN(file->code.seen_realtime_ns, time);
	return file;
}

static void note_mapping(struct code_map *map, const struct sideband *m, uint64_t time)
{
	struct code_process *p = process_of(map, m->pid);

	if (!mapping_holds_jit(mapping_kind_of(m->name), &m->build_id))
		*array_push(&p->ranges) = (struct code_range){ m->start, m->start + m->len,
							       m->offset, file_of(map, m, time) };
	else if (!p->jit)
		p->jit = add_file(map,
				  (struct hit_code){ .path = xasprintf(JIT_PATH_FORMAT, m->pid),
						     .is_jit = true },
				  m->pid);
	else
		return;
	map->entries++;
}

void code_map_note(struct code_map *map, const struct sideband *record, uint64_t time)
{
	bool is_fork = record->type == PERF_RECORD_FORK && record->pid == record->tid;

	if (!is_fork && !(record->type == PERF_RECORD_MMAP2 && (record->prot & PROT_EXEC)))
		return;
	pthread_mutex_lock(&map->lock);
	if (map->entries < MAX_ENTRIES && is_fork) {
		process_of(map, record->pid)->parent = record->parent_pid;
		process_of(map, record->pid)->has_ended = false;
		process_of(map, record->pid)->is_needed = true;
		process_of(map, record->pid)->born_realtime_ns = time + map->to_realtime;
		map->entries++;
	} else if (map->entries < MAX_ENTRIES) {
		note_mapping(map, record, time + map->to_realtime);
	}
	pthread_mutex_unlock(&map->lock);
}

/* A JIT may write its map much later, so for a JIT the directory is held. */
static void hold_if_foreign(struct code_map *map, struct code_file *file)
{
	const char *path = file->code.is_jit ? "/tmp" : file->code.path;
	uint32_t inner = file->code.is_jit ? thread_inner_id(file->pid) : file->pid;
	char *theirs = xasprintf("/proc/%u/root%s", file->pid, path);
	struct stat there, here;

	if (*path == '/' && map->spare_descriptors && !stat(theirs, &there) &&
	    (inner != file->pid || stat(path, &here) || here.st_dev != there.st_dev ||
	     here.st_ino != there.st_ino))
		file->held_fd = open(theirs, O_PATH | O_CLOEXEC);
	free(theirs);
	if (file->held_fd < 0)
		return;
	map->spare_descriptors--;
	file->code.reachable_path =
		file->code.is_jit ? xasprintf("/proc/self/fd/%d/perf-%u.map", file->held_fd, inner)
				  : xasprintf("/proc/self/fd/%d", file->held_fd);
}

void code_map_hold_files(struct code_map *map)
{
	for (;; map->examined++) {
		struct code_file *file;

		pthread_mutex_lock(&map->lock);
		file = map->examined < map->files.len ? map->files.items[map->examined] : NULL;
		pthread_mutex_unlock(&map->lock);
		if (!file)
			return;
		hold_if_foreign(map, file);
	}
}

static void charge(const struct code_map *map, const struct hit *hit)
{
	const struct code_process *p = map_get_ptr(&map->processes, hit->pid);

	if (p && p->jit) {
		p->jit->code.seen_realtime_ns = p->born_realtime_ns;
		*array_push(&p->jit->code.offsets) = hit->address;
	}
	for (int i = 0; p && i < MAX_ANCESTORS; i++) {
		array_for_each (range, &p->ranges) {
			if (hit->address >= range->start && hit->address < range->end)
				*array_push(&range->file->code.offsets) =
					hit->address - range->start + range->offset;
		}
		p = p->parent ? map_get_ptr(&map->processes, p->parent) : NULL;
	}
}

void code_map_charge(struct code_map *map, const struct hit_set *set)
{
	array_for_each (hit, &set->hits) {
		pthread_mutex_lock(&map->lock);
		if (hit->pid == HIT_KERNEL)
			*array_push(&map->files.items[0]->code.offsets) = hit->address;
		else
			charge(map, hit);
		pthread_mutex_unlock(&map->lock);
	}
}

bool code_map_take(struct code_map *map, size_t index, struct hit_code *code)
{
	bool exists;

	pthread_mutex_lock(&map->lock);
	exists = index < map->files.len;
	if (exists) {
		*code = map->files.items[index]->code;
		memset(&map->files.items[index]->code.offsets, 0, sizeof(code->offsets));
	}
	pthread_mutex_unlock(&map->lock);
	return exists;
}

static struct code_process *find_process(const struct code_map *map, uint32_t pid)
{
	return pid ? map_get_ptr(&map->processes, pid) : NULL;
}

/* A forked process runs its ancestors' code, so they are needed for as long as it is. */
static void examine_process(struct code_map *map, uint32_t pid)
{
	bool has_ended = kill((int)pid, 0) && errno == ESRCH;
	struct code_process *p, *own;

	pthread_mutex_lock(&map->lock);
	p = own = find_process(map, pid);
	for (int i = 0; p && !(own->has_ended && has_ended) && i < MAX_ANCESTORS; i++) {
		p->is_needed = true;
		p = find_process(map, p->parent);
	}
	if (own)
		own->has_ended = has_ended;
	pthread_mutex_unlock(&map->lock);
}

static void forget_unless_needed(struct code_map *map, uint32_t pid)
{
	struct code_process *p;

	pthread_mutex_lock(&map->lock);
	p = find_process(map, pid);
	if (p && !p->is_needed) {
		map->entries -= MIN(map->entries, p->ranges.len + 1);
		map_remove(&map->processes, pid);
		array_free(&p->ranges);
		free(p);
	} else if (p) {
		p->is_needed = false;
	}
	pthread_mutex_unlock(&map->lock);
}

/* The lock is taken for one process at a time, because real-time readers wait for it. */
void code_map_prune(struct code_map *map)
{
	ARRAY(uint32_t) pids = { 0 };

	pthread_mutex_lock(&map->lock);
	map_for_each (slot, &map->processes)
		*array_push(&pids) = slot->key;
	pthread_mutex_unlock(&map->lock);
	array_for_each (pid, &pids)
		examine_process(map, *pid);
	array_for_each (pid, &pids)
		forget_unless_needed(map, *pid);
	array_free(&pids);
}
