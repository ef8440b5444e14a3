/* Fills a recording from its chunks: all at once, or as they arrive. */
#pragma once

#include "read/file/queue.h"
#include "read/file/recording.h"

struct loader;

struct loader *loader_new(struct recording *r);
void loader_free(struct loader *l);

/* Takes the whole chunks that the file has gained, up to any limit. 0 or a negative errno. */
int loader_take_new(struct loader *l);

/* Makes the recording fit to be read so far. It must have its metadata. */
void loader_settle(struct loader *l);

/* Takes the rest of a file that is now whole, and its sequels in @q unless that is NULL. Settles
 * it. */
int loader_finish(struct loader *l, struct file_queue *q, struct error *err);

/* How far the file has been taken. */
uint64_t loader_offset(const struct loader *l);
