/*
 * Each linker lays its stubs out in its own way, and not always in the order of the relocations.
 * So a stub is recognised by its jump through a slot, and named by the relocation of that slot.
 */
#include "symbols/plt.h"

#include "base/map.h"
#include "symbols/bytes.h"

#define STUB_BYTES 16

bool plt_holds(const struct binary *b, uint64_t address)
{
	const char *name = binary_section_name(b, address);

	return !strncmp(name, ".plt", 4) || !strcmp(name, ".iplt");
}

static bool skip(struct input *c, const char *bytes, size_t operand_len)
{
	size_t len = strlen(bytes);
	bool found = input_left(c) >= len && !memcmp(c->at, bytes, len);

	input_part(c, found ? len + operand_len : 0);
	return found;
}

/* These two return the slot that the code in @c jumps through, or 0. */
static uint64_t x86_slot(struct input c, uint64_t address)
{
	const uint8_t *start = c.at;
	int32_t distance;

	skip(&c, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
	skip(&c, "\x41\xbb", 4);	 /* mov $index, %r11d */
	skip(&c, "\xf2", 0);		 /* bnd */
	if (!skip(&c, "\xff\x25", 0))	 /* jmp *distance(%rip) */
		return 0;
	distance = (int32_t)input_number(&c, 4);
	return address + (c.at - start) + distance;
}

static uint64_t arm64_slot(struct input c, uint64_t address)
{
	uint64_t adrp = input_number(&c, 4), ldr = input_number(&c, 4);
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	/* adrp x16, pages; ldr x17, [x16, words] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	pages -= (pages & 1 << 20) << 1;
	return ((address >> 12) + pages) * 4096 + (ldr >> 10 & 0xfff) * 8;
}

struct lister {
	ARRAY(struct plt_stub) stubs;
	struct map by_slot; /* holds each stub's index plus 1 */
};

static void find_stubs(struct lister *l, const struct binary *b,
		       const struct address_range *section)
{
	const uint8_t *bytes = binary_code(b, section->start, section->end - section->start);
	bool is_x86 = b->header.e_machine == EM_X86_64;

	for (uint64_t at = section->start; bytes && at < section->end; at += is_x86 ? 8 : 4) {
		struct input c = input_of(bytes + (at - section->start), section->end - at);
		uint64_t slot = is_x86 ? x86_slot(c, at) : arm64_slot(c, at);
		struct plt_stub *last = l->stubs.len ? &l->stubs.items[l->stubs.len - 1] : NULL;

		if (!slot)
			continue;
		if (last && last->start < at)
			last->end = MIN(last->end, at);
		*array_push(&l->stubs) =
			(struct plt_stub){ at, MIN(at + STUB_BYTES, section->end) };
		map_put(&l->by_slot, slot, l->stubs.len);
	}
}

static void name_stubs(struct lister *l, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Sym symbol;
	GElf_Rela r;

	for (int i = 0; gelf_getrela(relocations, i, &r); i++) {
		uint64_t index = map_get(&l->by_slot, r.r_offset);
		struct plt_stub *stub = index ? &l->stubs.items[index - 1] : NULL;

		if (stub && !GELF_R_SYM(r.r_info))
			stub->resolver = r.r_addend;
		else if (stub && gelf_getshdr(table, &table_header) &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(r.r_info), &symbol))
			stub->symbol = elf_strptr(elf, table_header.sh_link, symbol.st_name);
	}
}

void plt_list_stubs(const struct binary *b, plt_stub_fn *take, void *context)
{
	struct lister l = { 0 };
	GElf_Shdr header;

	if (b->header.e_machine != EM_X86_64 && b->header.e_machine != EM_AARCH64)
		return;
	array_for_each (section, &b->sections) {
		if (plt_holds(b, section->start))
			find_stubs(&l, b, section);
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC))
			name_stubs(&l, b->elf, section, &header);
	}
	array_for_each (stub, &l.stubs) {
		if (stub->symbol || stub->resolver)
			take(context, stub);
	}
	map_free(&l.by_slot);
	array_free(&l.stubs);
}
