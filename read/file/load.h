/* Fills a recording from its chunks: all at once, or as they arrive. */
#pragma once

#include "read/file/queue.h"
#include "read/file/recording.h"

struct loader;

struct loader *loader_new(struct recording *r);
void loader_free(struct loader *l);

/* Takes the whole chunks that the file has gained. Returns 0 or a negative errno. */
int loader_take_new(struct loader *l);

/* Drops the clients' accounts, which a live reader needs only once. A later one is whole again. */
void loader_forget_clients(struct loader *l);

/* Sorts and checks what was taken, so that it can be read. The metadata must have arrived. */
void loader_settle(struct loader *l);

/* Takes the rest of a whole file, and of the later parts in @q, if any. Then it settles them. */
int loader_finish(struct loader *l, struct file_queue *q, struct error *err);

/* Returns the offset up to which the file has been taken. */
uint64_t loader_offset(const struct loader *l);
