/* Orders the files that a command was given, so that the parts of a recording are adjacent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct queued_file {
	const char *path;
	uint64_t id;   /* of its recording */
	uint32_t part; /* the first that it holds; 0 unless it is a regular file with parts */
	size_t order;
};

struct file_queue {
	ARRAY(struct queued_file) files;
	size_t next;
	struct shared_symbols *symbols; /* for the analyses of its files; made by the first */
};

/* Borrows the paths. Files that are not parts keep their order; errors show only on opening. */
void file_queue_init(struct file_queue *q, const char *const *paths, size_t count);

void file_queue_free(struct file_queue *q);

static inline bool file_queue_is_empty(const struct file_queue *q)
{
	return q->next == q->files.len;
}

/* Takes the next file, if it overlaps or continues recording @id, which has come to @part. */
const char *file_queue_take_later(struct file_queue *q, uint64_t id, uint32_t part);
