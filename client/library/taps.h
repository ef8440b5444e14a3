/* A sampler's events, on every thread and CPU, and the one ring of each CPU that they share. */
#pragma once

#include "base/message.h"
#include "client/include/umrec.h"
#include "events/event.h"
#include "events/sample.h"
#include "ringbuf/perf_ring.h"

/* Zero it, and set @options and @epoll_fd. */
struct taps {
	struct umrec_options options;
	int epoll_fd; /* borrowed; each ring is added to it */

	struct event_list events;
	struct sample_layout layout;
	ARRAY(struct tap {
		int fd;
		bool counts; /* it is not just the leader of a group */
	})
	taps;
	ARRAY(struct cpu_ring {
		struct perf_ring ring;
		int fd;
	})
	rings;
};

/* For quietly(). Nothing counts yet. Returns 0 or a negative errno; close them either way. */
int taps_open(void *taps, struct error *err);

void taps_switch(const struct taps *t, bool on);

/* Sets the kernel's figures of @ledger. Returns 0 or a negative errno. */
int taps_read(const struct taps *t, struct umrec_ledger *ledger);

/* A forked child has the descriptors, but not the rings. */
void taps_close(struct taps *t, bool has_rings);
