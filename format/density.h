/*
 * A reader refuses a file that holds too much for its size; docs/file-format.md has those limits.
 * Very regular records can compress past them. So a writer pads each chunk until the chunk's own
 * bytes allow for all that is in it, and then no run of such chunks can pass a limit.
 */
#pragma once

#include "base/map.h"
#include "format/chunk.h"

/* One writer's memory of the chunks that it has written. All zeros is a new one. */
struct density {
	struct map ends; /* by kind and stream: when its chunks so far have ended */
};

/* Raises draft->least_bytes to what the draft's records, columns and times call for. */
void density_pad(const struct density *d, struct chunk_draft *draft);

/* Returns the least size of a chunk of @kind for the gaps and clients that @object lists. */
size_t density_of_object(enum chunk_kind kind, const void *object);

/* The writer calls this for each chunk that it has really written. */
void density_note(struct density *d, const struct chunk_header *header);
void density_fini(struct density *d);
