/* The data symbols of an ELF file. */
#include <gelf.h>

#include "symbols/binary.h"

/* Smaller constants are many, and seldom matter. */
#define LEAST_CONSTANT_BYTES 1024

struct lister {
	struct range_list writable;
	uint64_t shift; /* from an address to an offset */
	void (*take)(void *, const struct global_entry *);
	void *context;
};

static void list_section(const struct lister *l, Elf *elf, Elf_Scn *section,
			 const GElf_Shdr *header)
{
	Elf_Data *symbols = elf_getdata(section, NULL);
	GElf_Sym s;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &s); i++) {
		char *name = elf_strptr(elf, header->sh_link, s.st_name);

		if (GELF_ST_TYPE(s.st_info) == STT_OBJECT && s.st_shndx != SHN_UNDEF &&
		    s.st_shndx != SHN_ABS && s.st_size && name && *name &&
		    (s.st_size >= LEAST_CONSTANT_BYTES ||
		     range_list_find(&l->writable, s.st_value)))
			l->take(l->context,
				&(struct global_entry){ s.st_value + l->shift, s.st_size, name });
	}
}

static bool list_table(const struct lister *l, Elf *elf, uint32_t type)
{
	bool found = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		list_section(l, elf, section, &header);
		found = true;
	}
	return found;
}

void binary_list_globals(struct binary *b, void (*take)(void *, const struct global_entry *),
			 void *context)
{
	struct lister l = { .take = take, .context = context };
	GElf_Phdr h;

	if (!b->segments.len)
		return;
	l.shift = b->segments.items[0].start - b->segments.items[0].value;
	for (int i = 0; gelf_getphdr(b->elf, i, &h); i++) {
		if (h.p_type != PT_LOAD || !(h.p_flags & PF_W))
			continue;
		*array_push(&l.writable) =
			(struct address_range){ h.p_vaddr, h.p_vaddr + h.p_memsz };
		take(context, &(struct global_entry){ h.p_vaddr + l.shift, h.p_memsz, NULL });
	}
	range_list_sort(&l.writable);
	if (!list_table(&l, b->elf, SHT_SYMTAB) && !list_table(&l, b->debug_elf, SHT_SYMTAB))
		list_table(&l, b->elf, SHT_DYNSYM);
	array_free(&l.writable);
}
