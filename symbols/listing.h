/* Symbols that come as lines of text: the running kernel's, and those of a JIT. */
#pragma once

#include <stdbool.h>

#include "symbols/ranges.h"

/* A zeroed listing is empty. */
struct listing {
	char *text;
	struct range_list names;
};

/* Reads "START SIZE NAME" lines. Code that has several names there is left without one. */
void listing_load_jit(struct listing *l, const char *path);

/* Returns NULL if no symbol covers @address. */
const char *listing_find(const struct listing *l, uint64_t address);
void listing_free(struct listing *l);

/* The running kernel's symbols, which are read on first use. Zero the struct before that. */
struct kallsyms {
	bool tried_core, tried_all;
	const char *core; /* the lines for the kernel's own code, which are in order */
	size_t core_len;
	struct listing all; /* for modules and BPF programs */
	char name[512];
};

/* Returns a name that lasts until the next call, or NULL if the kernel has none or hides it. */
const char *kallsyms_find(struct kallsyms *k, uint64_t address);

/* Returns the address of _stext, or 0. */
uint64_t kallsyms_text_start(struct kallsyms *k);
void kallsyms_free(struct kallsyms *k);
