/* A sampler has its events open for every thread on every CPU. Those of a CPU share one ring. */
#pragma once

#include "base/message.h"
#include "client/include/umrec.h"
#include "events/event.h"
#include "events/sample.h"
#include "ringbuf/perf_ring.h"

/* Zero it, and set @options and @epoll_fd. */
struct event_fds {
	struct umrec_options options;
	int epoll_fd; /* borrowed; each ring is added to it */

	struct event_list events;
	struct sample_layout layout;
	ARRAY(struct event_fd {
		int fd;
		bool counts; /* it is not just the leader of a group */
	})
	fds;
	ARRAY(struct cpu_ring {
		struct perf_ring ring;
		int fd;
	})
	rings;
};

/* Opens the events disabled, under quietly(). Returns 0 or a negative errno. Always close them. */
int event_fds_open(void *event_fds, struct error *err);

void event_fds_switch(const struct event_fds *t, bool on);

/* Sets the kernel's figures of @ledger. Returns 0 or a negative errno. */
int event_fds_read(const struct event_fds *t, struct umrec_ledger *ledger);

/* A forked child has the descriptors, but not the rings. */
void event_fds_close(struct event_fds *t, bool has_rings);
