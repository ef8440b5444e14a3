/*
 * A source of one CPU's records. The main thread opens it, and from then on only that CPU's reader
 * uses it. A new kind of source embeds struct cpu_source first, and is added in cpu_events_open().
 */
#pragma once

#include "record/capture/counters.h"
#include "record/capture/stream.h"

struct cpu_source;

/* A source that only passes on the records of others needs just @drain and @is_quiet. */
struct cpu_source_ops {
	/* Returns the descriptor to poll, or -1. @hung_up says that the last one gave POLLHUP. */
	int (*fd)(struct cpu_source *s, bool hung_up);

	/*
	 * Passes the records that are waiting now, and no later ones, to s->stream. Returns 0, or
	 * -ENOBUFS if the sink refused a chunk. The remaining records then go on waiting.
	 */
	int (*drain)(struct cpu_source *s);

	/* Returns whether nothing has arrived since the last drain. */
	bool (*is_quiet)(struct cpu_source *s);

	/* Returns the share of its ring that is in use. Any thread may call it while it is open. */
	double (*fill)(const struct cpu_source *s);

	/*
	 * Adds what was counted and lost since the source was opened to each event's entry, and
	 * returns the sum of the losses, or UNKNOWN. @drained says that no record is waiting.
	 */
	uint64_t (*counts)(struct cpu_source *s, struct ledger_entry *entries, bool drained);

	/* Releases the ring. The source may be opened again, and its stream goes on. */
	void (*close)(struct cpu_source *s);
};

struct cpu_source {
	const struct cpu_source_ops *ops;
	struct counter_list counters; /* the events that feed it on this CPU */
	struct stream stream;
	uint64_t lost; /* as of the last counts */
};
