/* A uring carries out one sink's writes to a file asynchronously, through io_uring. */
#pragma once

#include "base/cpumask.h"
#include "writer/output.h"

/* The kernel charges at most this much to the lock limit for one ring. */
#define URING_LOCKED_PAGES 2

struct uring;

/* Returns 0 or a negative errno. @out may be NULL, to see whether io_uring is allowed at all. */
int uring_open(struct uring **uring, struct output *out);
void uring_close(struct uring *uring);

/* Lets the kernel's workers for the calling thread run on @cpus, and not only beside it. */
void uring_place_workers(struct uring *uring, const struct cpumask *cpus);

/* Starts writing @block, or keeps it until there is room. */
void uring_write(struct uring *uring, struct block *block);

/* Notes finished writes and starts waiting ones. Returns whether any still wait to start. */
bool uring_advance(struct uring *uring);

/* Returns a descriptor that is readable once a write has finished. */
int uring_fd(const struct uring *uring);
