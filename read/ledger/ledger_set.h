/* The ledgers of several recordings as one: the ranks of a job, or the parts of a long run. */
#pragma once

#include "read/ledger/ledger.h"

/* The sums over some files. Their times are placed by the wall clock, and overlaps count once. */
struct ledger_sum {
	const char *host; /* NULL if unknown, and for all files */
	uint64_t files, incomplete, damaged_chunks, cpus, threads, file_bytes, raw_bytes;
	uint64_t samples, lost_samples, lost_records, throttle_records, throttled_ns;
	uint64_t elapsed_ns, lossy_ns, disabled_ns, recorder_cpu_ns, rusage_faults; /* or UNKNOWN */
	uint64_t bpf_files;
	bool unwinds; /* some file has --stacks */
	struct stack_counts stacks;
	uint64_t unaccounted;
	bool plain_writes, is_multiplexed;
};

struct merged_cpu {
	const char *host;
	const struct meta_cpu *cpu; /* as the first file has it */
	uint64_t samples, lost, lossy_ns;
};

/* A zeroed set is empty. */
struct ledger_set {
	ARRAY(struct ledger) files;

	/* ledger_set_sum() fills in the members below. */
	uint64_t start_realtime_ns; /* the earliest */
	struct ledger_sum all;
	ARRAY(struct ledger_sum) hosts;
	ARRAY(struct ledger_event) events; /* one for each name */
	ARRAY(struct merged_cpu) cpus;
};

/* Returns the sums of one file. */
struct ledger_sum ledger_sum_of(const struct ledger *l);

/* Reads a recording, warns of any damage, and keeps only its ledger and metadata. */
int ledger_set_add(struct ledger_set *set, const char *path, struct error *err);
void ledger_set_sum(struct ledger_set *set);
void ledger_set_free(struct ledger_set *set);

/* Returns the nanoseconds from the set's start to @r's; 0 for perf.data, which does not say. */
uint64_t ledger_set_offset(const struct ledger_set *set, const struct recording *r);
