/* One ELF file, with its separate debug file if it has one. Not safe for threads. */
#pragma once

#include <elfutils/libdw.h>

#include "events/sideband.h"
#include "format/symbols.h"
#include "symbols/ranges.h"

struct binary {
	Elf *elf, *debug_elf; /* the second may be NULL */
	void *image;	      /* the memory of a file that is not on disk */
	struct build_id build_id;
	uint64_t inode, changed_realtime_ns;
	bool debug_is_packaged;	     /* it is under /usr/lib/debug, so it can be had again */
	struct range_list segments;  /* file offsets, to their addresses */
	struct range_list functions; /* to their names */
	bool has_functions, tried_dwarf;
	Dwarf *dwarf;
};

/* NULL unless @path is a regular ELF file. */
struct binary *binary_open(const char *path);

/* The running kernel's vDSO, or NULL. */
struct binary *binary_open_vdso(void);
void binary_close(struct binary *b);

/* Looks under @root for the debug file of @b, which was mapped as @path. */
void binary_find_debug(struct binary *b, const char *root, const char *path);

/* The link-time address of a file offset. */
bool binary_address(const struct binary *b, uint64_t offset, uint64_t *address);

/* The symbol that covers @address, still mangled; or NULL. A nearby one is never used. */
const char *binary_function(struct binary *b, uint64_t address);

/* Its writable segments, its variables and its larger constants. The names are its own, mangled. */
void binary_list_globals(struct binary *b, void (*take)(void *, const struct global_entry *),
			 void *context);

/* NULL if there is none. Opening it can take a tenth of a second, so this waits until asked. */
Dwarf *binary_dwarf(struct binary *b);

/* perf pads short ids with zeros, so those do not count. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
