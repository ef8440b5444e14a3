/* A pinned thread that drains the sources of some CPUs into its own sink. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/units.h"
#include "record/capture/cpu_events.h"
#include "record/plan/clock.h"
#include "record/plan/placement.h"
#include "record/request.h"

/* What all readers share. It does not change while they run. */
struct reader_shared {
	const struct cpu_setup *setup;
	const struct topology *topology;
	const struct record_clock *clock;
	int priority;
	bool may_park; /* the watcher runs, and can tell when a CPU comes or goes */
	const struct request *request;
	int stop_fd;   /* readable once the readers are to finish */
	int notify_fd; /* an eventfd that readers write after changing their state */
};

enum reader_state {
	READER_STARTING,
	READER_RUNNING,	    /* its events are on */
	READER_TARGET_GONE, /* every task that it watches has ended */
	READER_DONE,	    /* everything is written, and the main thread may read every field */
};

enum reader_activity {
	READER_WORKING,
	READER_POLLING,
	READER_WAITING, /* for the output or for an unwinder */
};

/* A record is stamped a little before it becomes visible; PEBS holds some back for longer. */
#define WATERMARK_SLACK_NS (100 * NS_PER_MS)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps the threads apart */
struct reader {
	/* Set by the main thread before the start; from then on the reader's. */
	const struct reader_shared *shared;
	const struct reader_place *place;
	struct drain drain;
	ARRAY(struct cpu_events) cpus;
	struct pollfd *fds; /* CPU_POLLED for each CPU, then the stop descriptor */
	struct event_set enabled;
	uint64_t records; /* taken from its rings, as of the last checkpoint */
	bool starved;	  /* the sink refused a chunk */
	struct reader_status status;
	pthread_t thread;

	/* The reader fills this as it leaves an output. The main thread takes it after the ack. */
	struct reader_report {
		struct reader_status status;
		uint64_t ended_at;
	} report;

	/* Stored by the reader with release, and loaded by the main thread with acquire. */
	_Alignas(64) _Atomic enum reader_state state;
	_Atomic uint32_t acked; /* the serial of the last request that it carried out */
	_Atomic uint64_t samples, lost;
	_Atomic uint64_t watermark; /* all its older records have their place in the output */

	/* These are shared with the watcher. */
	pthread_mutex_t lock; /* held to map or unmap a ring, and to change @is_parked */
	bool is_parked;	      /* it has nothing left to write, and sleeps until it is woken */
	_Atomic enum reader_activity activity;
	_Atomic int tid;	  /* 0 until the thread has run */
	_Atomic uint32_t steps;	  /* grows whenever the reader gets to run */
	atomic_bool is_displaced; /* the watcher has moved it off a CPU on which it could not run */
};

/* Returns 0 or a negative errno. */
int reader_start(struct reader *r);

/* Makes the reader look at the request, and at its unfinished writes. */
void reader_wake(const struct reader *r);

static inline enum reader_state reader_state(const struct reader *r)
{
	return atomic_load_explicit(&r->state, memory_order_acquire);
}
