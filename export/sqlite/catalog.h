/* What rows refer to by id: threads, code, stacks and objects. Each is added on its first use. */
#pragma once

#include "export/export.h"
#include "export/sqlite/database.h"
#include "read/sample/resolver.h"

struct catalog {
	struct database *db;
	const struct recording *r;
	const struct filter *filter;
	struct resolver resolver;

	struct insert *thread_row, *frame_row, *object_row, *stack_row, *stack_frame_row;
	struct intern_pool keys;
	struct map thread_ids, frame_ids, object_ids;

	/* There can be any number of stacks, so these members are only a cache of their table. */
	sqlite3_stmt *find_stack;
	struct intern_pool stack_keys;
	struct map stack_ids;
	size_t stack_bytes;
	ARRAY(uint64_t) words;
};

void catalog_init(struct catalog *c, struct database *db, const struct export_job *job);
void catalog_fini(struct catalog *c);

/* These return ids, for the entered thread. The last three return UNKNOWN if there is none. */
uint64_t catalog_thread(struct catalog *c);
uint64_t catalog_frame(struct catalog *c, const struct location *l); /* of the real function */
uint64_t catalog_stack(struct catalog *c);			     /* c->resolver.stack */
uint64_t catalog_client_stack(struct catalog *c, const struct client_record *r);
uint64_t catalog_object(struct catalog *c, const struct item *item);

static inline void set_time(struct insert *row, const char *column, const struct catalog *c,
			    uint64_t time)
{
	set_bits(row, column, recording_offset(c->r, time));
}

static inline void set_cpu(struct insert *row, uint32_t cpu)
{
	set_count(row, "cpu", cpu == STREAM_NO_CPU ? UNKNOWN : cpu);
}
