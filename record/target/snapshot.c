#include "record/target/snapshot.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"

struct snapshot {
	bool data_mappings, stopped;
	snapshot_fn *emit;
	void *context;
	struct map files; /* device and inode, to an index of @build_ids plus one */
	ARRAY(struct build_id) build_ids;
};

static void emit(struct snapshot *s, const struct sideband *record)
{
	s->stopped = s->stopped || !s->emit(s->context, record);
}

/* Frees @path. A file that has replaced the mapped one must not lend it its build id. */
static bool read_build_id(char *path, uint64_t inode, struct build_id *id)
{
	struct stat st;
	bool same = !stat(path, &st) && S_ISREG(st.st_mode) && st.st_ino == inode;
	int fd = same ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	const void *bytes = NULL;
	ssize_t len = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	if (len > 0 && len <= BUILD_ID_MAX) {
		id->len = len;
		memcpy(id->bytes, bytes, len);
	}
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	free(path);
	return fd >= 0;
}

static void find_build_id(struct snapshot *s, struct sideband *m)
{
	uint64_t key = m->inode ^ (uint64_t)m->major << 52 ^ (uint64_t)m->minor << 40;
	uint64_t known = map_get(&s->files, key);

	if (known && known <= s->build_ids.len && s->build_ids.items) {
		m->build_id = s->build_ids.items[known - 1];
		return;
	}
	if (!read_build_id(xasprintf("/proc/%u/root%s", m->tid, m->name), m->inode, &m->build_id) &&
	    !read_build_id(xasprintf("/proc/%u/exe", m->tid), m->inode, &m->build_id) &&
	    !read_build_id(xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, m->tid, m->start,
				     m->start + m->len),
			   m->inode, &m->build_id))
		return;
	*array_push(&s->build_ids) = m->build_id;
	map_put(&s->files, key, s->build_ids.len);
}

/* /proc writes a newline in a path as \012. */
static void restore_newlines(char *path)
{
	for (char *at; (at = strstr(path, "\\012")); path = at) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, struct sideband *m)
{
	char *at;

	m->start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	m->len = strtoull(at + 1, &at, 16) - m->start;
	if (strnlen(at, 6) < 6)
		return false;
	m->prot = (at[1] == 'r') * PROT_READ | (at[2] == 'w') * PROT_WRITE |
		  (at[3] == 'x') * PROT_EXEC;
	m->flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	m->offset = strtoull(at + 5, &at, 16);
	m->major = strtoul(at, &at, 16);
	m->minor = strtoul(at + (*at == ':'), &at, 16);
	m->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	restore_newlines(at);
	m->name = *at ? at : "//anon";
	return true;
}

/* Returns whether the thread showed any mapping: a main thread that has exited shows none. */
static bool emit_mappings(struct snapshot *s, int pid, int tid)
{
	char *path = xasprintf("/proc/%d/task/%d/maps", pid, tid), *line = NULL;
	FILE *maps = fopen(path, "re");
	bool any = false;
	size_t cap = 0;

	while (maps && !s->stopped && getline(&line, &cap, maps) > 0) {
		struct sideband m = { .type = PERF_RECORD_MMAP2, .pid = pid, .tid = tid };

		any = true;
		if (!parse_mapping(line, &m) || !(s->data_mappings || (m.prot & PROT_EXEC)))
			continue;
		if (m.inode && (m.prot & PROT_EXEC))
			find_build_id(s, &m);
		emit(s, &m);
	}
	if (maps)
		fclose(maps);
	free(line);
	free(path);
	return any;
}

static void emit_process(struct snapshot *s, int pid)
{
	struct names threads = file_list("/proc/%d/task", pid);
	bool mapped = false;

	array_for_each (name, &threads) {
		int tid = (int)strtol(*name, NULL, 10);
		char *comm = file_read_text("/proc/%d/task/%d/comm", pid, tid);

		if (comm)
			emit(s, &(struct sideband){ .type = PERF_RECORD_COMM,
						    .pid = pid,
						    .tid = tid,
						    .name = comm });
		free(comm);
		mapped = mapped || emit_mappings(s, pid, tid);
	}
	names_free(&threads);
}

static void emit_every_process(struct snapshot *s)
{
	struct names entries = file_list("/proc");

	array_for_each (name, &entries) {
		int pid = (int)strtol(*name, NULL, 10);

		if (pid > 0 && !s->stopped)
			emit_process(s, pid);
	}
	names_free(&entries);
}

void snapshot_take(const struct target *target, bool data_mappings, snapshot_fn *emit_fn,
		   void *context)
{
	struct snapshot s = { .data_mappings = data_mappings, .emit = emit_fn, .context = context };
	struct map done = { 0 };

	elf_version(EV_CURRENT);
	if (target->cpu_wide)
		emit_every_process(&s);
	array_for_each (task, &target->tasks) {
		if (task->pid > 0 && !map_get(&done, task->pid)) {
			map_put(&done, task->pid, 1);
			emit_process(&s, task->pid);
		}
	}
	map_free(&done);
	map_free(&s.files);
	array_free(&s.build_ids);
}
