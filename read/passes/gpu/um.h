/*
 * This pass gives each unified-memory fault a size, a thread, a kernel and its migrations, none of
 * which CUPTI records. docs/cuda.md has the rules.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/passes/gpu/replay.h"

extern const char *const size_source_names[SIZE_SOURCES];

/* Reads the clients' records once. The result grows with the number of faults and migrations. */
struct um *um_build(const struct analysis *a);
void um_free(struct um *um);

/*
 * Takes every item of the recording, in time order, after the objects have. Sets item->fault for a
 * fault's record, its perf sample and its migrations; item->shares for a migration; and
 * item->kernel for a record that a kernel caused.
 */
void um_take(struct um *um, struct item *item);

struct um_skew um_skew(const struct um *um);

/* Returns the managed allocation at @index, or NULL past the last. */
const struct um_allocation *um_allocation(const struct um *um, size_t index);
