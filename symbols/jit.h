/* The names that one process gave to the code that it made: in its perf map, and in its jitdump. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "format/symbols.h"
#include "symbols/jit_map.h"
#include "symbols/space.h"

/* Zero it at first. Both files only grow, so each read goes on where the last one stopped. */
struct jit {
	struct jit_map map;
	struct jit_load unfinished; /* the map's last line, if no newline ends it yet */
	off_t map_read, dump_read;
	ARRAY(struct jit_load) loads; /* from the jitdump or the recording; only ever appended to */
	struct map loads_by_number; /* holds positions in @loads plus 1, by the JIT's own number */
	struct space timeline;	    /* each mapping's offset is a position in @loads */
};

/* Returns false if the map is too large to read. @pool gets the names. */
bool jit_read_map(struct jit *j, const char *path, struct intern_pool *pool);

/* When the process lived, on CLOCK_REALTIME. Loads at other times are another process's. */
struct jit_life {
	uint64_t from, until;
	bool is_this_boot; /* if not, the dump's times mean nothing here, and it is read as a map */
};

void jit_read_dump(struct jit *j, const char *path, const struct jit_life *life,
		   struct intern_pool *pool);

/* Returns the load that held @address at @realtime_ns, or NULL. It lasts until the next read. */
const struct jit_load *jit_find_load(struct jit *j, uint64_t address, uint64_t realtime_ns);

/* Looks in the map alone. The contract is that of jit_map_find(). */
const char *jit_find_name(const struct jit *j, uint64_t address, bool *is_uncertain);
void jit_forget_map(struct jit *j);
void jit_free(struct jit *j);

/* Whether a mapped file is a jitdump. A JIT maps its dump so that profilers learn where it is. */
bool jit_is_dump(const char *path);
