/* One ELF file, with its separate debug file if any. Only one thread may use it at a time. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "events/sideband.h"
#include "format/symbols.h"
#include "symbols/ranges.h"

struct binary {
	Elf *elf;
	char *path;  /* where the file was opened; NULL if it is not on disk */
	void *image; /* holds the bytes of a file that is not on disk */
	struct stat st;
	GElf_Ehdr header;
	struct build_id build_id;
	struct range_list segments; /* maps the file offsets of code to addresses */
	struct range_list sections; /* maps the addresses of code to their Elf_Scn */
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf;
	bool tried_dwarf, tried_mini;

	/* The binary owns these three, and each may be NULL. */
	struct binary *debug;	   /* the separate debug file */
	struct binary *mini;	   /* the symbols in .gnu_debugdata */
	struct binary *supplement; /* the DWARF that dwz has moved out */
	bool debug_is_packaged;	   /* the debug file can be had again on any machine */
};

/* Returns NULL unless @path is a regular ELF file. */
struct binary *binary_open(const char *path);

/* Returns the running kernel's vDSO, or NULL. */
struct binary *binary_open_vdso(void);
void binary_close(struct binary *b);

/* Finds the link-time address of a file offset. Returns false if the offset is not in code. */
bool binary_address(const struct binary *b, uint64_t offset, uint64_t *address);

/* Returns the @len bytes of code at @address, or NULL if the file does not have them all. */
const uint8_t *binary_code(const struct binary *b, uint64_t address, size_t len);

/* Returns the contents of the section called @name, or NULL if it has none. @header may be NULL. */
Elf_Data *elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Returns the name of the section that holds the code at @address, or "". */
const char *binary_section_name(const struct binary *b, uint64_t address);

bool binary_has_dwarf(const struct binary *b);

/* Returns the DWARF data, or NULL. The first call opens it, which can take a tenth of a second. */
Dwarf *binary_dwarf(struct binary *b);

/* Whether the DWARF is compressed in a way that libdw could not undo, or is damaged. */
bool binary_dwarf_is_unreadable(struct binary *b);

typedef void binary_symbol_fn(void *context, const GElf_Sym *symbol, const char *name);

/* Hands @take every symbol that @b defines. Returns false if @b has only its dynamic symbols. */
bool binary_list_symbols(struct binary *b, binary_symbol_fn *take, void *context);

typedef void global_fn(void *context, const struct global_entry *global);

/* Hands @take the writable segments, the variables and the larger constants, with mangled names. */
void binary_list_globals(struct binary *b, global_fn *take, void *context);

/* Trailing zeros are ignored, because perf pads short ids with them. An empty id equals none. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
