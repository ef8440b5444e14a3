/* Splits each thread's wall time by what the thread was doing, from the records of --sched. */
#pragma once

#include "read/sample/filter.h"
#include "read/sample/tracepoints.h"
#include "report/group/groups.h"

enum thread_state {
	THREAD_RUNNING,
	THREAD_IN_FAULT, /* on a CPU or blocked */
	THREAD_WAITING,	 /* for a CPU, even in the middle of a fault */
	THREAD_BLOCKED,
	THREAD_UNKNOWN, /* records were lost, or sampling was off */
	THREAD_STATES,
};

struct thread_time {
	uint32_t pid, tid;
	const char *comm, *program; /* interned; either may be NULL */
	uint64_t ns[THREAD_STATES];
	uint64_t unseen_wakeups; /* after these, a wait for a CPU counts as blocked */
};

/* Set @wants_stacks if they are wanted, and zero the rest. */
struct thread_times {
	bool wants_stacks;
	ARRAY(struct thread_time) threads;     /* that have ended, or whose recording has */
	struct grouping stacks[THREAD_STATES]; /* by KEY_COMM and KEY_STACK; SUM_COST is the time */
	uint64_t unseen_wakeups;	       /* of all those threads */

	/* These hold for the recording that is being read. */
	struct key_reader *keys;
	const struct filter *filter;
	struct tracepoints tracepoints;
	struct map living;     /* by tid */
	struct map local_tids; /* by the tid that tracepoints give, which is the host's */
	bool in_namespace;
};

/* Returns whether @r shows each time that its threads left a CPU. */
bool thread_times_are_recorded(const struct recording *r);

/* Borrows @keys and @filter until thread_times_end(). */
void thread_times_begin(struct thread_times *t, struct key_reader *keys,
			const struct filter *filter);

/* Takes every item of a timeline, rejected or not. It may enter other threads in the resolver. */
void thread_times_take(struct thread_times *t, const struct item *item);
void thread_times_end(struct thread_times *t, uint64_t time);
void thread_times_free(struct thread_times *t);
