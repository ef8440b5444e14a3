/* The receiver of what one part of a recording passes on, so that the next can be read alone. */
#pragma once

#include "base/buffer.h"
#include "events/sideband.h"
#include "format/chunk.h"
#include "format/client.h"

struct carry_taker {
	void *context;
	/* @kind is CHUNK_SNAPSHOT for the state at the cut, and CHUNK_SIDEBAND for a later change.
	 */
	void (*sideband)(void *context, enum chunk_kind kind, const struct sideband *record,
			 uint64_t time);
	/* This takes a live block, an open slice, or a later call of an allocator. */
	void (*client)(void *context, const struct client_record *record);
	/* This takes a finished chunk of live blocks. */
	void (*chunk)(void *context, const struct buffer *chunk);
	/* This takes each distinct call of those chunks, whose stack the part must be able to name.
	 */
	void (*call)(void *context, const struct client_record *record);
};
