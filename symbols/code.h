/* What the symbolizer knows of one file, one JIT or the kernel, and how it opens their sources. */
#pragma once

#include "symbols/functions.h"
#include "symbols/jit.h"
#include "symbols/problems.h"
#include "symbols/source.h"

/* What decides which files may be trusted, and where they are looked for. */
struct symbolizer_options {
	struct intern_pool *pool;      /* gets all strings; others use symbolizer_intern() */
	const char *symfs;	       /* a directory to look under for files, or NULL */
	struct shared_symbols *shared; /* with earlier symbolizers, or NULL */
	bool same_kernel;	       /* the recording was made on this boot of this kernel */
	bool same_host;
	bool may_download;	  /* from the servers in $DEBUGINFOD_URLS, if that is set */
	uint64_t end_realtime_ns; /* when the recording ended; 0 if it goes on, or has just ended */
};

struct code {
	struct hit_code id;    /* its strings are interned */
	struct map stored;     /* holds the places that the recording has, by offset */
	unsigned int problems; /* has a bit for each enum problem that a lookup has met */
	bool tried, tried_dwarf, is_kernel, has_globals;
	bool is_not_elf; /* the file that was mapped is still there, but it never had names */

	struct binary *binary;
	struct function_index functions;
	struct source_index source;
	struct map rules;		       /* by offset */
	struct range_list variables, segments; /* the values of the first are mangled names */

	struct jit jit;
	bool tried_map, distrusts_map, had_unnamed;
	uint64_t dump_checked_ns;
};

/* Whether @b is provably the file that was mapped. */
bool code_is_in(const struct code *code, const struct symbolizer_options *o,
		const struct binary *b);

/* Returns the file that was mapped, or NULL. It is opened on first use. */
struct binary *code_binary(struct code *code, const struct symbolizer_options *options);

/* Looks up an address of the binary in its DWARF, and notes the problems that this meets. */
void code_find_source(struct code *code, const struct symbolizer_options *options, uint64_t address,
		      struct source_frames *frames);

/* These two read what a JIT has written since the last call. */
void code_read_jit_map(struct code *code, const struct symbolizer_options *options);
void code_read_jit_dump(struct code *code, const struct symbolizer_options *options);

void code_free(struct code *code);
