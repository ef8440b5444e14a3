/* Reads the running kernel's symbols from /proc/kallsyms. */
#pragma once

#include <stdbool.h>

#include "symbols/ranges.h"

/* The symbols are read on first use. Zero the struct before that. */
struct kallsyms {
	bool tried_core, tried_all;
	const char *core; /* the lines for the kernel's own code, which are in order */
	size_t core_len;
	char *text;	       /* all the lines, for modules and BPF programs */
	struct range_list all; /* maps addresses to names in @text */
	char name[512];
	uint64_t start; /* of the symbol that was found last */
};

/* Returns a name that lasts until the next call, or NULL if the kernel has none or hides it. */
const char *kallsyms_find(struct kallsyms *k, uint64_t address);

/* Returns the address of _stext, or 0. */
uint64_t kallsyms_text_start(struct kallsyms *k);
void kallsyms_free(struct kallsyms *k);
