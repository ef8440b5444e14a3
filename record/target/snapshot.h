/* The names and mappings of processes that were running before the recording began. */
#pragma once

#include "events/sideband.h"
#include "record/target/target.h"

/* Takes one COMM or MMAP2 record. Returns false to end the snapshot early. */
typedef bool snapshot_fn(void *context, const struct sideband *record);

/*
 * Reads the target's processes from /proc: every one, if the target is whole CPUs. Mappings that
 * are not executable are given only with @data_mappings. Processes may vanish meanwhile.
 */
void snapshot_take(const struct target *target, bool data_mappings, snapshot_fn *emit,
		   void *context);
