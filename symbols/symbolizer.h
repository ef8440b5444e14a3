/*
 * The symbolizer names code. It reads a file only if that is provably the one that was mapped.
 * Otherwise it uses the names stored in the recording, and failing those it gives no name.
 * Any thread may call it. Each call takes one lock, so a busy caller should cache the answers.
 */
#pragma once

#include "symbols/cfi.h"
#include "symbols/code.h"

struct source_place {
	const char *function; /* demangled, or NULL */
	const char *file;     /* or NULL */
	uint32_t line;
	uint32_t flags; /* of enum name_flag */
};

/* The functions at one address: the innermost inlined one first, and the real one last. */
struct place {
	size_t depth; /* at least 1 */
	struct source_place frames[];
};

enum detail {
	DETAIL_FUNCTION,
	DETAIL_OWN_SOURCE, /* lines and inlined functions, unless they are in a debug package */
	DETAIL_SOURCE,
};

struct symbolizer;

struct symbolizer *symbolizer_new(const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *s);

/* Adds names that a recording stores. No other thread may use @s meanwhile. */
void symbolizer_add_stored(struct symbolizer *s, const struct symbol_block *block);

/* Returns the handle for the code that @id describes. The offsets in @id are ignored. */
struct code *symbolizer_code(struct symbolizer *s, const struct hit_code *id);

/* One address of a JIT can hold different code at different times, so each load has an offset. */
#define FIRST_LOAD_OFFSET (1ULL << 63)

/* Returns the offset of what a JIT had at @address at that time; without a jitdump, @address. */
uint64_t symbolizer_jit_offset(struct symbolizer *s, struct code *code, uint64_t address,
			       uint64_t realtime_ns);

typedef void jit_load_fn(void *context, const struct jit_load *load);

/* Hands @take each load of a JIT that one of @offsets names or lies in. @take may not use @s. */
void symbolizer_list_loads(struct symbolizer *s, struct code *code, const uint64_t *offsets,
			   size_t count, jit_load_fn *take, void *context);

/* Returns what is at a file offset, never NULL. Equal places have equal pointers. */
const struct place *symbolizer_place(struct symbolizer *s, struct code *code, uint64_t offset,
				     enum detail detail);

/* Finds the offset at which the function at @offset begins. Stored names and JITs do not tell. */
bool symbolizer_function_start(struct symbolizer *s, struct code *code, uint64_t offset,
			       uint64_t *start);

/* Returns the unwinding rule at a file offset, or NULL. The rule lasts as long as @s. */
const struct cfi_rule *symbolizer_rule(struct symbolizer *s, struct code *code, uint64_t offset);

/* Finds the variable at @offset, or else its segment. The name is demangled and interned. */
bool symbolizer_global(struct symbolizer *s, struct code *code, uint64_t offset,
		       struct global_entry *found);

/* Hands @take every variable and segment, with mangled names, as a recording stores them. */
void symbolizer_list_globals(struct symbolizer *s, struct code *code, global_fn *take,
			     void *context);

/* Returns an interned name. */
const char *symbolizer_demangle(struct symbolizer *s, const char *name);

/* Calls intern() on the symbolizer's pool, under its lock. */
const void *symbolizer_intern(struct symbolizer *s, const void *data, size_t len);

/* Tells why names that were asked for are missing, and how to get them. */
void symbolizer_warn(const struct symbolizer *s);
