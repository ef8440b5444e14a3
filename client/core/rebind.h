/*
 * Preloading catches only the calls that look a name up in the usual order. Rebinding catches the
 * others: those of a plug-in that is loaded with RTLD_DEEPBIND, of dlsym() on the C library, of
 * aliases such as __libc_free(), and of an allocator's own interface. It edits the loaded symbol
 * table of the library that has the function, so the program sees no name that it would not alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_REBINDINGS 128

struct rebinding {
	const char *name;
	void *hook;
	void *function; /* With a @name, rebind() sets this if the library has such a function. */
};

/*
 * Sends all references to the functions in the library that holds @address to their hooks, under
 * any name, and those of later libraries too. Where two share a function, the first counts. Call it
 * once, from a constructor, so that no other thread is loading a library. Returns false if some
 * memory could not be written.
 */
bool rebind(const void *address, struct rebinding *const *all, size_t count);

/* Returns whether the executable exports a function of this @name, which then precedes any hook. */
bool program_defines(const char *name);
