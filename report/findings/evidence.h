/* The sums that the rules of findings judge, for each program by name. */
#pragma once

#include "report/group/thread_times.h"

/* Some faults, and the time that they took. */
struct cost {
	uint64_t faults, time_ns;
};

/* The faults of one program on one file, or on one kind of memory without a file. */
struct memory_evidence {
	const char *path;	 /* interned */
	uint64_t mapping_bytes;	 /* of its largest mapping */
	struct cost small;	 /* that a huge page would have served too */
	uint64_t regions;	 /* the huge pages that would have, over all the processes */
	uint64_t segments;	 /* the different files of shared memory that had this path */
	struct cost reads;	 /* from disk */
	struct cost reads_ahead; /* minor faults that read the pages after their own */
	uint64_t scattered_reads, read_bytes, last_read_offset;
};

enum allocator {
	ALLOCATOR_UNKNOWN,
	ALLOCATOR_GLIBC,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_TCMALLOC,
	ALLOCATOR_MIMALLOC,
};

/* Limits and settings apply to each process, so a sum over a program's would mislead. */
struct process_evidence {
	uint64_t new_small_bytes, distinct_refaulted_bytes;
	uint64_t first_refault; /* its time, or 0 */
};

struct program_evidence {
	const char *name; /* interned */
	uint64_t processes, page_bytes;
	uint64_t memory_limit_bytes; /* of the recorded cgroup, or 0 */
	bool knows_work;	     /* the tracepoints of --populated were recorded */
	enum allocator allocator;    /* as far as its libraries tell */
	bool runs_python;
	struct cost by_cause[CAUSES];
	struct map functions[CAUSES]; /* by value of KEY_SYM, the faults */
	struct map memories;	      /* by path */

	uint64_t most_new_small_bytes, most_refaulted_bytes; /* of any one process */
	uint64_t refaulted_bytes, distinct_refaulted_bytes;
	uint64_t refaults_in_threads; /* other than the main one */
	uint64_t passing_threads; /* that began after their process's first refault, and had one */
	struct cost zero_after_refault; /* zero-page writes that only a refault made possible */
	struct cost after_fork;
	uint64_t copied_bytes, forks;
	struct fork_point first_fork;	       /* its time counts from the start of its recording */
	struct cost rereads;		       /* from disk, of pages that the process had had */
	struct cost in_reclaim, in_compaction; /* the time is that of the stalls alone */
	uint64_t reclaim_in_rereads_ns;
	uint64_t thread_ns[THREAD_STATES], unseen_wakeups;
};

/* All zeros is no evidence. */
struct evidence {
	struct map programs; /* by name */
	uint64_t elapsed_ns;
	size_t threads; /* whose times have been added */

	/* These hold for the recording that is being read. */
	struct map processes; /* by struct program */
	struct map seen;      /* forks, threads, segments and their regions */
	const struct program *last_program;
	struct program_evidence *last;
	struct process_evidence *process;
};

/* Adds a fault that has its cause. Call resolver_enter() for it first. */
void evidence_add(struct evidence *e, struct key_reader *k, const struct item *fault);

/* Ends a recording, of which the faults of @elapsed_ns were added, and adds its threads. */
void evidence_end_recording(struct evidence *e, const struct thread_times *times,
			    uint64_t elapsed_ns);
void evidence_free(struct evidence *e);

/* Returns the function that has most of the program's faults of @cause, or NULL. */
const struct function_key *evidence_top_function(const struct program_evidence *p,
						 enum cause cause);
