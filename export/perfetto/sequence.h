/*
 * A sequence of packets, and what it has interned. Perfetto keeps such tables for each sequence.
 * Both sides forget them when they grow large, which is what bounds the export's memory.
 */
#pragma once

#include "base/intern.h"
#include "export/perfetto/proto.h"
#include "export/perfetto/schema.h"

/* Set @id, which is not 0, and zero the rest. */
struct sequence {
	uint32_t id;
	bool started; /* since its tables were last forgotten */
	struct intern_pool keys;
	struct map ids[INTERNED_MAPPINGS + 1]; /* for each table, by interned key */
	size_t bytes;			       /* of memory, roughly */
	struct buffer fresh;		       /* entries that the next packet must define */
};

/* Returns the id of @key in @table. If @is_new is set, the caller defines it in s->fresh. */
uint64_t sequence_find(struct sequence *s, unsigned int table, const void *key, size_t len,
		       bool *is_new);

/* Returns the id of @text in a table of strings, and defines it if it is new. */
uint64_t sequence_text(struct sequence *s, unsigned int table, const char *text);

/* Adds to an open packet what its use of the tables needs. No id outlasts this call. */
void sequence_settle(struct sequence *s, struct buffer *packet, size_t most_bytes);
void sequence_free(struct sequence *s);
