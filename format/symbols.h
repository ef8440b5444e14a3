/* The names of the addresses that were hit, stored so that a recording outlives its binaries. */
#pragma once

#include "base/alloc.h"
#include "events/sideband.h"
#include "format/schema.h"

/* Code that is in no file. A JIT's goes under its map's path. All use addresses as offsets. */
#define KERNEL_PATH "[kernel.kallsyms]"
#define JIT_PATH_FORMAT "/tmp/perf-%u.map"

/* Entries with one offset are adjacent: the innermost inlined function first, the real one last. */
struct symbol_entry {
	uint64_t offset;
	char *function, *source; /* either may be NULL */
	uint32_t line;
};

/* A global variable, at the offset that it would have if the file's code segment reached it. */
struct global_entry {
	uint64_t offset, size;
	char *name; /* NULL for a whole writable segment */
};

/* CHUNK_SYMBOLS: some offsets of one file, which is identified as in its mappings. */
struct symbol_block {
	char *path;
	uint64_t inode;
	struct build_id build_id;
	ARRAY(struct symbol_entry) entries;
	ARRAY(struct global_entry) globals;
};

extern const struct field symbol_block_schema[];

/* What the recorder knows of one piece of code that was hit, for whoever can name it. */
struct hit_code {
	char *path;
	uint64_t inode;
	struct build_id build_id;
	uint64_t seen_realtime_ns; /* a file without a build id must be older; a JIT's map newer */
	char *reachable_path;	   /* where to find it if it was in another namespace, or NULL */
	bool is_jit;
	bool with_globals; /* its variables are to be named too */
	ARRAY(uint64_t) offsets;
};
