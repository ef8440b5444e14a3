/*
 * A helper library's link to the recorder. Each library has a copy of this code, and so a ring of
 * its own: a flood of markers cannot cost allocations. Nothing here allocates or prints, and errno
 * is left as it was.
 */
#pragma once

#include <time.h>

#include "format/client.h"
#include "ringbuf/client_ring.h"

/* A thread's first use of any other model of TLS calls malloc(). */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define EXPORTED __attribute__((visibility("default")))

/* Each library defines it. */
extern const enum client_source link_source;

enum link_state {
	LINK_NEW,
	LINK_CONNECTING,
	LINK_READY,
	LINK_OFF,
};

/* It is in a page that any kind of fork wipes, so a child starts a ring of its own. */
struct link {
	_Atomic enum link_state state;
	_Atomic int pid; /* if known. A vfork() child shares the page, and must not set it up */
	struct client_ring ring;
};

struct link_thread {
	const struct client_shared *ring; /* that the lane belongs to */
	struct client_lane lane;
	uint32_t tid;
	bool writing; /* so a signal handler must not */
	bool ending;
};

extern struct link *_Atomic link_current;
extern clockid_t link_clock;
extern THREAD_LOCAL struct link_thread link_thread;

bool link_connect(void);

/* Whether a recorder is listening. It connects on first use. Call it before the functions below. */
static inline bool link_is_up(void)
{
	const struct link *l = atomic_load_explicit(&link_current, memory_order_acquire);

	if (atomic_load_explicit(&l->state, memory_order_acquire) == LINK_READY &&
	    link_thread.ring == l->ring.shared)
		return !client_ring_is_closed(&l->ring);
	return link_connect();
}

static inline uint64_t link_now(void)
{
	struct timespec now;

	clock_gettime(link_clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* What must be added to a recent time on CLOCK_MONOTONIC_RAW to put it on link_now()'s clock. */
uint64_t link_offset_from_raw(void);

/* Room for a record of up to @words; or NULL, with the drop counted. */
static inline uint64_t *link_reserve(size_t words, uint64_t time)
{
	struct client_ring *ring = &atomic_load_explicit(&link_current, memory_order_relaxed)->ring;
	uint64_t *room = NULL;

	if (!link_thread.writing) {
		link_thread.writing = true;
		atomic_signal_fence(memory_order_seq_cst);
		room = client_ring_reserve(ring, &link_thread.lane, words);
		link_thread.writing = room != NULL;
	}
	if (!room)
		client_ring_drop(ring, time);
	return room;
}

static inline void link_commit(size_t words)
{
	client_ring_commit(&link_thread.lane, words);
	if (link_thread.ending)
		client_ring_leave(&link_current->ring, &link_thread.lane);
	atomic_signal_fence(memory_order_seq_cst);
	link_thread.writing = false;
}

/* Both of those, for a record that is at hand. Its text must be within CLIENT_MAX_TEXT. */
void link_send(const struct client_record *record);

/* The same, with @text, which may be NULL or too long, as its only string. */
void link_send_text(struct client_record *record, const char *text);

/* @text may be NULL. */
void link_note(enum note_kind kind, uint64_t number, const char *text);
