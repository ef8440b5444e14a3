/* The source that reads a ring of the kernel's perf records, for samples or for side-band. */
#pragma once

#include "record/capture/stacks/dumps.h"
#include "record/capture/stacks/programs.h"

/* Turns the samples of leaders that have :S into those of their groups. */
struct group_reads {
	const struct event_list *events;
	const struct sample_layout
		*layouts; /* as the kernel writes them; NULL if no event has :S */
	bool by_thread;	  /* the events are on tasks, and so count for each thread apart */
	struct map counts;
	size_t next_member; /* of the ring's oldest sample */
};

struct perf_source {
	struct cpu_source source;
	struct perf_ring ring;
	size_t polled;		 /* the first counter whose task is not known to have ended */
	uint64_t pass_starts[2]; /* in the ring, of the last two passes that found records */
	struct group_reads groups;

	/* These are in use only with --stacks, the first for side-band and the second for samples.
	 */
	struct sideband_feed feed;
	struct dumps dumps;
};

extern const struct cpu_source_ops perf_source_ops;

/* Maps the rings, and sends every counter's records to its own. Returns 0 or -errno. */
int perf_source_map(struct perf_source *p, size_t bytes, size_t dump_bytes);
