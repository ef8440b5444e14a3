/*
 * A trace that is being written. Packets may go out in any order: Perfetto sorts them, and keeps
 * the order of those with equal times. All times here are on the recording's clock.
 */
#pragma once

#include "export/export.h"
#include "export/perfetto/proto.h"
#include "export/perfetto/schema.h"
#include "read/sample/resolver.h"

enum {
	MAIN_SEQUENCE = 1,
	DESCRIPTOR_SEQUENCE, /* apart, because describing a thread makes it a sequence's default */
	FIRST_SAMPLE_SEQUENCE, /* one for each event */
};

struct trace {
	const struct recording *r;
	const struct filter *filter;
	struct range window; /* the part of the recording that --time leaves */
	struct resolver resolver;
	struct buffer out;
	FILE *file;
	int write_errno; /* of the first failure; nothing is written after it */
	uint64_t events; /* that Perfetto will have to keep */
};

/* Writes what Perfetto must know first. */
void trace_init(struct trace *t, const struct export_job *job);
void trace_flush(struct trace *t);
void trace_fini(struct trace *t);

/* Opens a packet in t->out. Hand the result to trace_end_packet(). */
static inline size_t trace_begin_packet(struct trace *t, uint32_t sequence, uint64_t time)
{
	size_t packet = proto_begin(&t->out, TRACE_PACKET);

	proto_number(&t->out, PACKET_TIMESTAMP, recording_offset(t->r, time));
	proto_number(&t->out, PACKET_SEQUENCE, sequence);
	return packet;
}

static inline void trace_end_packet(struct trace *t, size_t packet)
{
	proto_end(&t->out, packet);
	if (t->out.len >= 256 * KIB)
		trace_flush(t);
}
