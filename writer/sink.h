/*
 * A sink compresses one thread's chunks into memory of its own, and starts their writes. Only
 * sink_wait() ever blocks. A sink may pass from one thread to another, but has one user at a time.
 */
#pragma once

#include "base/cpumask.h"
#include "format/chunk.h"
#include "format/schema.h"
#include "writer/output.h"

/* This is the least memory in which the largest chunk of samples still leaves the reserve free. */
#define SINK_MIN_BYTES (256 * KIB)

struct sink_options {
	struct output *output;
	uint64_t recording;
	size_t bytes;	   /* for chunks that wait to be written */
	int node;	   /* or -1 */
	int level;	   /* as for packer_new() */
	bool plain_writes; /* do not try io_uring */
};

struct sink;

/* Uses io_uring for a file, and plain writes for a stream or if io_uring is refused. */
struct sink *sink_open(const struct sink_options *options);
void sink_close(struct sink *sink);

/* The thread that will use the sink calls this, to let the kernel write on any of @cpus. */
void sink_adopt(struct sink *sink, const struct cpumask *cpus);

/* Later chunks go to @output, another file. Earlier ones go on to theirs meanwhile. */
void sink_redirect(struct sink *sink, struct output *output);
struct output *sink_output(const struct sink *sink);

/* Returns the size of all the chunks that the sink has taken. */
uint64_t sink_bytes(const struct sink *sink);

/* Returns the size at which chunks for a sink of @bytes should be sealed. */
size_t sink_chunk_bytes(size_t bytes);

/*
 * Returns 0, or -ENOBUFS when the output is too far behind. Samples are refused first, so that
 * side-band records and the ledger still find room.
 */
int sink_put(struct sink *sink, const struct chunk_draft *draft);

/* Does the same for a chunk that holds one struct. @header gives its kind, stream and so on. */
int sink_put_object(struct sink *sink, const struct chunk_header *header,
		    const struct field *schema, const void *object);

/* Does the same for a chunk that the caller has padded and packed. */
int sink_put_packed(struct sink *sink, const struct buffer *chunk);

/* Moves writes along. Returns whether it must be called again soon for them to go on. */
bool sink_advance(struct sink *sink);

/* Returns whether everything is written, or the output has failed. */
bool sink_is_idle(struct sink *sink);

/* Sleeps until a write may have finished; a few milliseconds at most. */
void sink_wait(struct sink *sink);

/* Returns the NUMA node of the sink's memory, or -1. */
int sink_node(const struct sink *sink);
