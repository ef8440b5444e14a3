/* The ledgers of several recordings as one: the ranks of a job, or the parts of a long run. */
#pragma once

#include "read/ledger/balance.h"

/* The sums over some files. Their times are placed by the wall clock, and overlaps count once. */
struct balance_sum {
	const char *host; /* NULL if unknown, and for all files */
	uint64_t files, incomplete, damaged_chunks, cpus, threads, file_bytes, raw_bytes;
	uint64_t samples, lost_samples, lost_records, throttle_records, throttled_ns;
	uint64_t elapsed_ns, paused_ns, disabled_ns, recorder_cpu_ns,
		rusage_faults; /* or UNKNOWN */
	bool plain_writes;
};

struct merged_event {
	const struct event *event; /* the first of its name */
	struct ledger_entry sum;
};

struct merged_cpu {
	const char *host;
	const struct meta_cpu *cpu; /* as the first file has it */
	uint64_t samples, lost, paused_ns;
};

/* All zeros is an empty one. */
struct balance_set {
	ARRAY(struct balance) files;

	/* After balance_set_sum(). */
	uint64_t start_realtime_ns; /* the earliest */
	struct balance_sum all;
	ARRAY(struct balance_sum) hosts;
	ARRAY(struct merged_event) events;
	ARRAY(struct merged_cpu) cpus;
};

/* Reads a recording, warns of its faults, and keeps only its books. */
int balance_set_add(struct balance_set *set, const char *path, struct error *err);
void balance_set_sum(struct balance_set *set);
void balance_set_free(struct balance_set *set);

/* When @r began, in nanoseconds after the set did. 0 for perf.data, which does not say. */
uint64_t balance_set_offset(const struct balance_set *set, const struct recording *r);
