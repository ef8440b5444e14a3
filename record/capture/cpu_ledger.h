/* One CPU's part of the ledger, while it is being kept. Only that CPU's reader touches it. */
#pragma once

#include "base/map.h"
#include "format/meta.h"
#include "writer/sink.h"

struct cpu_ledger {
	int cpu;
	size_t event_count;
	struct map events_by_id;      /* the kernel's ids, to an event's index plus one */
	struct ledger_entry *entries; /* one for each event */
	struct ledger_entry *written; /* as of the last checkpoint */
	struct ledger_entry *earlier; /* as of the last final one: what other files account for */
	uint64_t *throttled_since;
	struct ledger_chunk pending;
	uint32_t sequence;
	uint64_t sample_gaps; /* in the whole recording */
	uint64_t offline_gaps;
	uint64_t processes; /* that were born on this CPU */
	uint64_t execs;
	uint64_t marker_loads; /* of the library that umrec.h loads */
};

void cpu_ledger_init(struct cpu_ledger *t, int cpu, size_t event_count);
void cpu_ledger_fini(struct cpu_ledger *t);

/* Notes a gap. To bound memory, gaps are merged when too many wait to be written. */
void cpu_ledger_add_gap(struct cpu_ledger *t, struct gap gap);

/* Returns whether so many gaps wait that a checkpoint should not wait for its turn. */
bool cpu_ledger_is_crowded(const struct cpu_ledger *t);

void cpu_ledger_throttle(struct cpu_ledger *t, uint32_t event, uint64_t time, bool throttled);

/*
 * Writes what has changed since the last time, if anything has; with @final, everything, and
 * later checkpoints count from there. Returns 0 or -ENOBUFS.
 */
int cpu_ledger_checkpoint(struct cpu_ledger *t, struct sink *sink, uint64_t now, bool final);
