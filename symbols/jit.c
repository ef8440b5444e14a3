#include "symbols/jit.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/units.h"

#define MAX_MAP_BYTES (1024 * MIB)
#define MAX_NAME_BYTES 2048

/* The recording's clock drifts from the dump's, so code can seem to run before it was loaded. */
#define DRIFT_NS (100 * NS_PER_MS)

#define DUMP_MAGIC 0x4a695444
#define DUMP_HAS_CPU_TIMESTAMPS 1

enum {
	DUMP_LOAD,
	DUMP_MOVE,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t type, size;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t vma;
	union {
		struct {
			uint64_t start, size, number;
			char name[MAX_NAME_BYTES];
		} load;
		struct {
			uint64_t old_start, start, size, number;
		} move;
	};
};

bool jit_is_dump(const char *path)
{
	return !fnmatch("/*jit-[0-9]*.dump", path, 0) && !strncmp(basename(path), "jit-", 4);
}

/* Returns NULL unless @path is a regular file that has changed from @known_size. */
static FILE *open_if_changed(const char *path, off_t known_size, struct stat *st)
{
	return !stat(path, st) && S_ISREG(st->st_mode) && st->st_size != known_size
		       ? fopen(path, "re")
		       : NULL;
}

/* A line reads "START SIZE NAME", with the numbers in hexadecimal. */
static struct jit_load parse_line(char *line, struct intern_pool *pool)
{
	struct jit_load load = { 0 };
	size_t blanks, len;

	line += strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3;
	load.start = strtoull(line, &line, 16);
	load.size = strtoull(line, &line, 16);
	blanks = strspn(line, " \t");
	line += blanks;
	for (len = strlen(line); len && strchr(" \t\r\n", line[len - 1]);)
		len--;
	if (!blanks || !len || load.start + load.size <= load.start)
		return (struct jit_load){ 0 };
	load.name = (char *)intern(pool, line, MIN(len, MAX_NAME_BYTES));
	return load;
}

void jit_forget_map(struct jit *j)
{
	jit_map_free(&j->map);
	j->unfinished = (struct jit_load){ 0 };
	j->map_read = 0;
}

bool jit_read_map(struct jit *j, const char *path, struct intern_pool *pool)
{
	struct stat st;
	FILE *file = open_if_changed(path, j->map_read, &st);
	bool fits = !file || (size_t)st.st_size <= MAX_MAP_BYTES;
	char *line = NULL;
	size_t cap = 0;

	if (!file)
		return true;
	if (st.st_size < j->map_read)
		jit_forget_map(j);
	fseeko(file, j->map_read, SEEK_SET);
	for (ssize_t len; fits && (len = getline(&line, &cap, file)) > 0;) {
		struct jit_load load = parse_line(line, pool);

		j->unfinished = line[len - 1] == '\n' ? (struct jit_load){ 0 } : load;
		if (line[len - 1] != '\n')
			break;
		if (load.size)
			jit_map_add(&j->map, load.start, load.size, load.name);
		j->map_read += len;
	}
	free(line);
	fclose(file);
	return fits;
}

const char *jit_find_name(const struct jit *j, uint64_t address, bool *is_uncertain)
{
	const char *name = jit_map_find(&j->map, address, is_uncertain);

	if (address - j->unfinished.start >= j->unfinished.size)
		return name;
	*is_uncertain |= name && name != j->unfinished.name;
	return name ? name : j->unfinished.name;
}

/* The name is NULL for a record of any other kind. */
static struct jit_load load_of(const struct jit *j, const struct dump_record *r,
			       struct intern_pool *pool)
{
	uint64_t moved = r->type == DUMP_MOVE ? map_get(&j->loads_by_number, r->move.number) : 0;

	if (moved)
		return (struct jit_load){ r->move.start, r->move.size,
					  .name = j->loads.items[moved - 1].name };
	if (r->type != DUMP_LOAD)
		return (struct jit_load){ 0 };
	return (struct jit_load){ r->load.start, r->load.size,
				  .name = (char *)intern(pool, r->load.name,
							 strnlen(r->load.name, MAX_NAME_BYTES)) };
}

void jit_read_dump(struct jit *j, const char *path, const struct jit_life *life,
		   struct intern_pool *pool)
{
	uint64_t to_realtime = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
	struct dump_header header;
	struct stat st;
	FILE *file = open_if_changed(path, j->dump_read, &st);
	bool is_dump =
		file && fread(&header, sizeof(header), 1, file) == 1 && header.magic == DUMP_MAGIC;

	if (is_dump && !j->dump_read)
		j->dump_read = header.size;
	while (is_dump && !fseeko(file, j->dump_read, SEEK_SET)) {
		struct dump_record r = { 0 };
		struct jit_load load;

		if (fread(&r, 1, sizeof(r), file) < 16 || r.size < 16 ||
		    r.size > st.st_size - j->dump_read)
			break;
		j->dump_read += r.size;
		load = load_of(j, &r, pool);
		load.realtime_ns = r.time + to_realtime;
		if (!load.name || !*load.name || load.start + load.size <= load.start)
			continue;
		if (!life->is_this_boot || (header.flags & DUMP_HAS_CPU_TIMESTAMPS)) {
			jit_map_add(&j->map, load.start, load.size, load.name);
		} else if (load.realtime_ns + DRIFT_NS >= life->from &&
			   load.realtime_ns - DRIFT_NS <= life->until) {
			*array_push(&j->loads) = load;
			map_put(&j->loads_by_number,
				r.type == DUMP_LOAD ? r.load.number : r.move.number, j->loads.len);
		}
	}
	if (file)
		fclose(file);
}

static int compare_times(const void *a, const void *b)
{
	const struct mapping *x = a, *y = b;

	return x->from != y->from ? COMPARE(x->from, y->from) : COMPARE(x->offset, y->offset);
}

/* As with mappings, nothing says when code is dropped: a load lasts until another covers it. */
static void index_loads(struct jit *j)
{
	size_t known = j->timeline.mappings.len;
	uint64_t latest = known ? j->timeline.mappings.items[known - 1].from : 0;

	for (size_t i = known; i < j->loads.len; i++) {
		const struct jit_load *load = &j->loads.items[i];

		space_add(&j->timeline, &(struct mapping){ load->start, load->start + load->size, i,
							   MAX(load->realtime_ns, latest) });
	}
	qsort(j->timeline.mappings.items + known, j->loads.len - known, sizeof(struct mapping),
	      compare_times);
	space_index(&j->timeline);
}

const struct jit_load *jit_find_load(struct jit *j, uint64_t address, uint64_t realtime_ns)
{
	struct space_cache cache;
	const struct mapping *m;

	if (j->timeline.mappings.len < j->loads.len)
		index_loads(j);
	m = space_search(&j->timeline, address, realtime_ns, &cache);
	if (!m && cache.until - realtime_ns <= DRIFT_NS)
		m = space_search(&j->timeline, address, cache.until, &cache);
	return m ? &j->loads.items[m->offset] : NULL;
}

void jit_free(struct jit *j)
{
	jit_map_free(&j->map);
	array_free(&j->loads);
	map_free(&j->loads_by_number);
	space_fini(&j->timeline);
}
