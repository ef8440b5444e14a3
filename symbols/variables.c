/* Lists the data symbols of an ELF file. */
#include "symbols/binary.h"

/* Smaller constants are many, and seldom matter. */
#define LEAST_CONSTANT_BYTES 1024

struct lister {
	struct range_list writable;
	uint64_t shift; /* from an address to an offset */
	global_fn *take;
	void *context;
};

static void add_variable(void *lister, const GElf_Sym *s, const char *name)
{
	const struct lister *l = lister;

	if (GELF_ST_TYPE(s->st_info) == STT_OBJECT && s->st_shndx != SHN_ABS && s->st_size &&
	    (s->st_size >= LEAST_CONSTANT_BYTES || range_list_find(&l->writable, s->st_value)))
		l->take(l->context,
			&(struct global_entry){ s->st_value + l->shift, s->st_size, (char *)name });
}

void binary_list_globals(struct binary *b, global_fn *take, void *context)
{
	struct lister l = { .take = take, .context = context };
	GElf_Phdr h;

	if (!b->segments.len)
		return;
	l.shift = b->segments.items[0].start - b->segments.items[0].value;
	for (int i = 0; gelf_getphdr(b->elf, i, &h); i++) {
		if (h.p_type != PT_LOAD || !(h.p_flags & PF_W))
			continue;
		range_list_add(&l.writable, h.p_vaddr, h.p_memsz, 0);
		take(context, &(struct global_entry){ h.p_vaddr + l.shift, h.p_memsz, NULL });
	}
	range_list_sort(&l.writable);
	binary_list_symbols(b, add_variable, &l);
	array_free(&l.writable);
}
