/* One ELF file, with its separate debug file if any. Only one thread may use it at a time. */
#pragma once

#include <gelf.h>

#include "events/sideband.h"
#include "format/symbols.h"
#include "symbols/cfi.h"
#include "symbols/ranges.h"

struct binary {
	Elf *elf;
	struct binary *debug; /* the separate debug file, or NULL */
	void *image;	      /* holds the bytes of a file that is not on disk */
	struct build_id build_id;
	uint64_t inode, changed_realtime_ns;
	bool debug_is_packaged;	     /* the debug file is under /usr/lib/debug */
	struct range_list segments;  /* maps the file offsets of code to addresses */
	struct range_list functions; /* maps addresses to names */
	bool has_functions, tried_dwarf;
	Dwarf *dwarf;
	Dwarf_CFI *eh_frame;
};

/* Returns NULL unless @path is a regular ELF file. */
struct binary *binary_open(const char *path);

/* Returns the running kernel's vDSO, or NULL. */
struct binary *binary_open_vdso(void);
void binary_close(struct binary *b);

/* Looks under @root for the debug file of @b, which was mapped as @path. */
void binary_find_debug(struct binary *b, const char *root, const char *path);

/* Finds the link-time address of a file offset. Returns false if the offset is not in code. */
bool binary_address(const struct binary *b, uint64_t offset, uint64_t *address);

typedef void binary_symbol_fn(void *context, const GElf_Sym *symbol, const char *name);

/* Hands @take every symbol that @b defines. Returns false if @b has only its dynamic symbols. */
bool binary_list_symbols(struct binary *b, binary_symbol_fn *take, void *context);

/* Returns the mangled name of the function that covers @address, or NULL; never a nearby one. */
const char *binary_function(struct binary *b, uint64_t address);

typedef void global_fn(void *context, const struct global_entry *global);

/* Hands @take the writable segments, the variables and the larger constants, with mangled names. */
void binary_list_globals(struct binary *b, global_fn *take, void *context);

/* Returns the DWARF data, or NULL. The first call opens it, which can take a tenth of a second. */
Dwarf *binary_dwarf(struct binary *b);

/* Returns the unwinding rule for the code at a file offset, or NULL. The caller frees it. */
struct cfi_rule *binary_rule(struct binary *b, uint64_t offset);

/* Trailing zeros are ignored, because perf pads short ids with them. An empty id equals none. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
