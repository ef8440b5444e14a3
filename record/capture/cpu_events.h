/*
 * Everything that is open on one CPU: the event descriptors, the two rings and the tally.
 * The main thread opens a station; from then on only its reader touches it.
 */
#pragma once

#include "record/capture/stream.h"
#include "record/plan/refusal.h"
#include "record/target/target.h"

/* What every station opens. It does not change while readers run. */
struct cpu_setup {
	const struct event_list *events; /* the side-band event is the last */
	const struct target *target;
	size_t ring_bytes, sideband_ring_bytes;
	bool delayed; /* samples are switched on some time after the side-band */
};

/* Side-band comes first wherever both are served. */
enum ring_id {
	RING_SIDEBAND,
	RING_SAMPLES,
	RING_COUNT,
};

struct counter {
	int fd;
	uint32_t event;
};

struct counter_list {
	struct counter *items;
	size_t len, cap;
	size_t polled; /* the first whose task is not known to be gone */
};

struct cpu_events {
	const struct cpu_setup *setup;
	int cpu;
	bool preempted_at_once; /* its reader is real-time and on this CPU alone */
	struct counter_list counters[RING_COUNT];
	struct stream streams[RING_COUNT];
	struct cpu_ledger ledger;
	struct ledger_entry *retired; /* the counts of descriptors that are closed */
	uint64_t *skipped;	/* of each event's lost samples, those that were moved to dropped */
	uint64_t offline_since; /* 0 while its events are alive */
	uint64_t seen_at, seen_enabled_ns; /* the last sign of life */
};

void cpu_events_init(struct cpu_events *st, const struct cpu_setup *setup, int cpu);
void cpu_events_fini(struct cpu_events *st);

/* Opens the events, disabled. Threads that have ended are left out. Returns 0 or -1. */
int cpu_events_open(struct cpu_events *st, struct refusal *refusal);

/* Maps the rings and sends every event to its ring. Returns 0 or a negative errno. */
int cpu_events_map(struct cpu_events *st);

/* Undoes both of the above. The counts as last read are kept. */
void cpu_events_close(struct cpu_events *st);

/* Switches those of the ring's events that are in @which; or with NULL, all. */
void cpu_events_switch(struct cpu_events *st, enum ring_id ring, const struct event_set *which,
		       bool on);

/* The descriptor to poll for @ring, or -1 when all its tasks are gone. */
int cpu_events_poll_fd(const struct cpu_events *st, enum ring_id ring);

/* Moves on from a descriptor that reported POLLHUP, which it would do for ever. */
void cpu_events_hang_up(struct cpu_events *st, enum ring_id ring);

/* Brings the kernel's counts into the tally. */
void cpu_events_read_counts(struct cpu_events *st);

/* With the rings empty and the counts just read: dates the losses that no record has reported. */
void cpu_events_settle(struct cpu_events *st, uint64_t end);

/*
 * For whole-CPU events, which die when their CPU goes offline and stay dead when it comes back.
 * Returns the time at which they died, or 0.
 */
uint64_t cpu_events_check_life(struct cpu_events *st, uint64_t now);
