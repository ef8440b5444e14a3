#include "read/file/queue.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "format/meta.h"
#include "read/file/scan.h"
#include "symbols/shared.h"

static void peek(struct queued_file *f)
{
	struct scan scan = { .fd = -1 };
	struct buffer scratch = { 0 };
	char magic[CHUNK_MAGIC_BYTES];
	struct found_chunk chunk;
	struct meta meta = { 0 };
	struct stat st;

	if (strcmp(f->path, "-") != 0 && !stat(f->path, &st) && S_ISREG(st.st_mode))
		scan.fd = open(f->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (scan.fd < 0)
		return;
	if (file_read_at(scan.fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	    !memcmp(magic, CHUNK_MAGIC, sizeof(magic)) && scan_next(&scan, &chunk) > 0 &&
	    chunk.header.kind == CHUNK_META &&
	    found_chunk_decode(&chunk, &scratch, meta_schema, &meta)) {
		f->id = chunk.header.recording;
		f->part = meta.part;
	}
	schema_free(meta_schema, &meta);
	buffer_free(&scratch);
	scan_fini(&scan);
	close(scan.fd);
}

static int compare_files(const void *left, const void *right)
{
	const struct queued_file *a = left, *b = right;

	return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->part, b->part);
}

void file_queue_init(struct file_queue *q, const char *const *paths, size_t count)
{
	struct map first = { 0 };

	*q = (struct file_queue){ 0 };
	for (size_t i = 0; i < count; i++) {
		struct queued_file *f = array_push(&q->files);

		*f = (struct queued_file){ .path = paths[i], .order = i + 1 };
		if (count > 1)
			peek(f);
		if (f->part && map_get(&first, f->id))
			f->order = map_get(&first, f->id);
		else if (f->part)
			map_put(&first, f->id, f->order);
	}
	array_sort(&q->files, compare_files);
	map_free(&first);
}

void file_queue_free(struct file_queue *q)
{
	shared_symbols_release(q->symbols);
	array_free(&q->files);
}

const char *file_queue_take_later(struct file_queue *q, uint64_t id, uint32_t part)
{
	const struct queued_file *f = file_queue_is_empty(q) ? NULL : &q->files.items[q->next];

	if (!f || !part || !f->part || f->id != id || f->part > part + 1ULL)
		return NULL;
	q->next++;
	return f->path;
}
