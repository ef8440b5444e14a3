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
	uint32_t flags; /* of enum name_flag */
};

enum name_flag {
	NAME_IS_OFFSET = 1,	/* the function has no symbol, and is called FILE+0xOFFSET */
	NAME_LACKS_INLINES = 2, /* the line may be that of an inlined function that is not listed */
	NAME_IS_UNCERTAIN = 4,	/* a JIT gave other names to the same address */
};

/* Code that a JIT made. It lasts until a later load covers it. */
struct jit_load {
	uint64_t start, size, realtime_ns;
	char *name;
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
	ARRAY(struct jit_load) loads;
};

extern const struct field symbol_block_schema[];

/* What the recorder knows of one piece of code that was hit, for whoever can name it. */
struct hit_code {
	char *path;
	uint64_t inode;
	struct build_id build_id;
	uint64_t seen_realtime_ns;  /* a file without a build id must be older; a JIT's map newer */
	char *reachable_path;	    /* where to find it if @path does not lead there, or NULL */
	char *reachable_debug_path; /* the same for its debug file */
	char *root;		    /* of a process that has it, if that is not ours; or NULL */
	const char *jit_dump_path;  /* of the JIT's jitdump, or NULL */
	bool is_jit;
	bool with_globals; /* its variables are to be named too */
	ARRAY(uint64_t) offsets;
};
