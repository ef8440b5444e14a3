/*
 * Turns the records of many streams, in any mix, into chunks. An encoder is large, so there is only
 * one for each kind of chunk. Each stream's records are queued until they fill a few chunks.
 */
#pragma once

#include "base/map.h"
#include "writer/file_writer.h"

/* Set the members up to @event_count, and zero the rest. */
struct spool {
	struct file_writer *out;
	const struct sample_layout *layouts;
	size_t event_count;

	struct map queues; /* by kind and stream */
	size_t held_bytes;
	struct encoder *samples, *sideband;
};

/* @kind is CHUNK_SAMPLES or CHUNK_SIDEBAND. The rest is as for encoder_add(). */
void spool_add(struct spool *s, enum chunk_kind kind, uint32_t stream, uint32_t event,
	       const struct perf_event_header *record, uint64_t time);

/* Writes every queued record, and frees the spool. */
void spool_finish(struct spool *s);
