/* The hot path: one ring, drained through an encoder into a sink, with its losses noted. */
#pragma once

#include "format/codec/encoder.h"
#include "record/capture/cpu_ledger.h"
#include "record/names/code_map.h"
#include "ringbuf/perf_ring.h"

/* What all the streams of one reader share. */
struct drain {
	const struct sample_layout *layouts; /* the side-band event's is the last */
	size_t event_count;
	struct sink *sink;
	size_t chunk_bytes;
	bool discard;	       /* release records unread: the floor that the benchmark measures */
	struct code_map *code; /* NULL if no names are to be stored */
	struct hit_set hits;
	void *scratch; /* RECORD_MAX_BYTES */
};

struct stream {
	struct perf_ring ring; /* the owner maps and unmaps it */
	struct drain *drain;
	struct cpu_ledger *ledger;
	struct encoder *encoder;
	bool is_sideband;
	bool full;		 /* the encoder's chunk must go out before it takes more */
	uint64_t last_time;	 /* where a gap would start */
	uint64_t pass_starts[2]; /* in the ring, of the last two passes that found records */
	uint64_t samples;
	uint64_t lost;	     /* that the gaps so far account for */
	uint64_t lost_ahead; /* of those, what a LOST record is yet to report */
};

/* For the thread that will drain it, so that its memory is local. Leaves the ring as it is. */
void stream_init(struct stream *s, struct drain *drain, struct cpu_ledger *ledger, bool is_sideband,
		 uint64_t now);
void stream_fini(struct stream *s);

/*
 * Takes the records that are in the ring now, and no later ones. Returns 0, or -ENOBUFS if the
 * sink refused a chunk; the remaining records then stay in the ring.
 */
int stream_drain(struct stream *s);

/* Sends the part-full chunk. Returns 0 or -ENOBUFS. */
int stream_flush(struct stream *s);

/* Whether the kernel has written nothing since the ring was last drained. */
bool stream_is_quiet(struct stream *s);

/* Whether the ring, which is empty now, can have been full since its last record. */
bool stream_may_have_overflowed(const struct stream *s);

/* When the ring is empty: dates whatever of @total_lost no LOST record reported. */
void stream_close_gap(struct stream *s, uint64_t total_lost, uint64_t end);
