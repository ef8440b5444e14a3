/*
 * A helper library reaches the recorder through its link. Each library has a copy of this code, and
 * so a ring of its own: a flood of markers cannot cost allocations. Nothing here allocates or
 * prints, and errno is left as it was.
 *
 * The link makes its system calls when it first connects, which is as the library loads. A program
 * may install a seccomp filter after that, and still start threads and fork. A program that already
 * has a filter when it loads gets no ring, and writes each record to the inherited socket.
 */
#pragma once

#include "format/client.h"
#include "ringbuf/client_ring.h"
#include "ringbuf/process.h"

/* A thread's first use of any other model of TLS calls malloc(). */
#ifndef THREAD_LOCAL
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#endif
#define EXPORTED __attribute__((visibility("default")))

/* Each library defines this. */
extern const enum client_source link_source;

/* This is in a page that any kind of fork wipes, so a child joins the recording as itself. */
struct link_process {
	_Atomic uint32_t epoch; /* It differs from the parent's, and is 0 until the link is up. */
	_Atomic int state;
	_Atomic int pid; /* It is 0 if the C library did not see the fork. */
};

/* A forked child inherits this. */
struct link {
	struct link_process *_Atomic process;
	struct client_ring ring; /* Its member @shared is NULL if records go to the socket. */
	clockid_t clock;
	int64_t clock_offset; /* The process's clock is so far ahead of the recorder's. */
	bool has_other_pids;  /* Its children are not in the recorder's pid namespace. */
};

struct link_thread {
	uint32_t epoch, tid;
	struct client_lane lane;
	bool writing; /* A signal handler must not write meanwhile. */
};

extern struct link link_state;
extern THREAD_LOCAL struct link_thread link_thread;

bool link_connect(void);

/* Returns whether a recorder listens. It connects on first use. Call it before those below. */
static inline bool link_is_up(void)
{
	const struct link_process *p =
		atomic_load_explicit(&link_state.process, memory_order_acquire);
	uint32_t epoch = atomic_load_explicit(&p->epoch, memory_order_acquire);

	return (epoch && epoch == link_thread.epoch &&
		!(link_state.ring.shared && client_ring_is_closed(&link_state.ring))) ||
	       link_connect();
}

/* Ends this process's recording, and that of its later children. */
void link_disconnect(void);

/* Returns whether the process is known to have a seccomp filter that the recorder lacks. */
static inline bool link_is_sandboxed(void)
{
	return link_state.ring.is_sandboxed;
}

static inline uint64_t link_now(void)
{
	return process_clock_ns(link_state.clock) - link_state.clock_offset;
}

/* Returns what puts a recent time on the process's CLOCK_MONOTONIC_RAW on link_now()'s clock. */
uint64_t link_offset_from_raw(void);

/* Returns room in the ring, which must exist, for @words. After NULL, the drop has been counted. */
static inline uint64_t *link_reserve(size_t words, uint64_t time)
{
	uint64_t *room = NULL;

	if (!link_thread.writing) {
		link_thread.writing = true;
		atomic_signal_fence(memory_order_seq_cst);
		room = client_ring_reserve(&link_state.ring, &link_thread.lane, words);
		link_thread.writing = room != NULL;
	}
	if (!room)
		client_ring_drop(&link_state.ring, time);
	return room;
}

static inline void link_commit(size_t words)
{
	client_ring_commit(&link_thread.lane, words);
	atomic_signal_fence(memory_order_seq_cst);
	link_thread.writing = false;
}

/* Sends a record through the ring or the socket. Its text must be within CLIENT_MAX_TEXT. */
void link_send(const struct client_record *record);

/* Does the same with @text, which may be NULL or too long, as the record's only string. */
void link_send_text(struct client_record *record, const char *text);

/* Sends a note for the process's account. @text may be NULL. */
void link_note(enum note_kind kind, uint64_t number, const char *text);
