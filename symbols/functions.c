#include "symbols/functions.h"

#include <dwarf.h>

#include "base/map.h"
#include "symbols/plt.h"

/* The last function of crtbegin.o has no size, and any code at all may be linked after it. */
#define FRAME_DUMMY_BYTES 16

struct function_symbol {
	const char *name;
	bool is_local, is_typed;
};

static void add_symbol(void *function_index, const GElf_Sym *s, const char *name)
{
	struct function_index *index = function_index;
	int type = GELF_ST_TYPE(s->st_info);

	/* Arm's assemblers mark code and data with $x and $d. Annotations start with a dot. */
	if (type != STT_FUNC && type != STT_GNU_IFUNC &&
	    (type != STT_NOTYPE || s->st_shndx == SHN_ABS || *name == '$' || *name == '.'))
		return;
	range_list_add(s->st_size ? &index->sized : &index->labels, s->st_value, s->st_size,
		       index->symbols.len);
	*array_push(&index->symbols) =
		(struct function_symbol){ name, GELF_ST_BIND(s->st_info) == STB_LOCAL,
					  type != STT_NOTYPE };
}

static void load_symbols(struct function_index *index)
{
	if (index->has_symbols)
		return;
	index->has_symbols = true;
	index->has_full_table = binary_list_symbols(index->binary, add_symbol, index);
	range_list_sort(&index->sized);
	range_list_sort(&index->labels);
}

/* Reads a number in one of the DW_EH_PE encodings, without adding its base. */
static uint64_t read_encoded(struct input *c, unsigned int encoding, size_t word_bytes)
{
	switch (encoding & 0xf) {
	case DW_EH_PE_absptr:
		return input_number(c, word_bytes);
	case DW_EH_PE_udata4:
		return input_number(c, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)input_number(c, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return input_number(c, 8);
	default:
		return 0;
	}
}

static unsigned int address_encoding(const Dwarf_CIE *cie, size_t word_bytes)
{
	struct input c = { cie->augmentation_data, cie->augmentation_data };

	if (c.at)
		c.end += cie->augmentation_data_size;
	for (const char *letter = cie->augmentation; *letter && *letter != 'R'; letter++) {
		if (*letter == 'L')
			input_part(&c, 1);
		else if (*letter == 'P')
			read_encoded(&c, input_number(&c, 1), word_bytes);
	}
	return input_number(&c, 1);
}

static void load_extents(struct function_index *index)
{
	const struct binary *b = index->binary;
	size_t word_bytes = b->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	GElf_Shdr header;
	Elf_Data *data = index->has_extents ? NULL : elf_section(b->elf, ".eh_frame", &header);
	struct map encodings = { 0 }; /* by the offset of a CIE, plus 1 */
	Dwarf_CFI_Entry entry;

	index->has_extents = true;
	if (!data)
		return;
	for (Dwarf_Off at = 0, next;
	     !dwarf_next_cfi(b->header.e_ident, data, true, at, &next, &entry); at = next) {
		struct input c = { entry.fde.start, entry.fde.end };
		uint64_t encoding, start = 0;

		if (dwarf_cfi_cie_p(&entry)) {
			map_put(&encodings, at, address_encoding(&entry.cie, word_bytes) + 1);
			continue;
		}
		encoding = map_get(&encodings, entry.fde.CIE_pointer) - 1;
		if ((encoding & 0x70) == DW_EH_PE_pcrel)
			start = header.sh_addr + (c.at - (const uint8_t *)data->d_buf);
		start += read_encoded(&c, encoding, word_bytes);
		range_list_add(&index->extents, start, read_encoded(&c, encoding, word_bytes), 0);
	}
	map_free(&encodings);
	range_list_sort(&index->extents);
}

/*
 * Of several names for one function, people know the plainest: free, not __libc_free or cfree.
 * Next best is one that other files can call. Among internal names, the longer usually says more.
 */
static bool is_better(const struct function_symbol *a, const struct function_symbol *b)
{
	size_t a_marks = strspn(a->name, "_"), b_marks = strspn(b->name, "_");
	size_t a_len = strcspn(a->name, "@"), b_len = strcspn(b->name, "@");
	bool a_is_alias = strstr(a->name, "alias") || !strncmp(a->name, "__GI_", 5);
	bool b_is_alias = strstr(b->name, "alias") || !strncmp(b->name, "__GI_", 5);

	if (a->is_typed != b->is_typed)
		return a->is_typed;
	if (a_marks != b_marks)
		return a_marks < b_marks;
	if (a->is_local != b->is_local)
		return b->is_local;
	if (a_is_alias != b_is_alias)
		return b_is_alias;
	return a_marks ? a_len > b_len : a_len < b_len;
}

/* Chooses among @last and the symbols before it in @list that start and end where it does. */
static const struct function_symbol *best_alias(const struct function_index *index,
						const struct range_list *list,
						const struct address_range *last, uint64_t address)
{
	const struct function_symbol *best = &index->symbols.items[last->value];

	for (const struct address_range *alias = last;
	     alias > list->items && alias[-1].start == last->start;) {
		alias--;
		if ((address < alias->end || alias->end == last->end) &&
		    is_better(&index->symbols.items[alias->value], best))
			best = &index->symbols.items[alias->value];
	}
	return best;
}

static bool find_sized(struct function_index *index, uint64_t address, struct function *found)
{
	const struct address_range *at;

	load_symbols(index);
	at = range_list_find(&index->sized, address);
	if (at)
		*found = (struct function){ best_alias(index, &index->sized, at, address)->name,
					    at->start };
	return at;
}

static uint64_t edge_below(const struct range_list *list, uint64_t address)
{
	const struct address_range *at = range_list_floor(list, address);

	return !at ? 0 : at->end <= address ? at->end : at->start;
}

uint64_t function_boundary_below(struct function_index *index, uint64_t address)
{
	uint64_t edge = edge_below(&index->binary->sections, address);

	load_symbols(index);
	load_extents(index);
	edge = MAX(edge, edge_below(&index->sized, address));
	return MAX(edge, edge_below(&index->extents, address));
}

/*
 * Hand-written code has symbols without a size. One lasts until anything else begins or ends.
 * The symbols that would say so may have been stripped, so .eh_frame has a say too.
 */
static bool find_label(struct function_index *index, uint64_t address, struct function *found)
{
	uint64_t edge = function_boundary_below(index, address);
	const struct address_range *extent = range_list_find(&index->extents, address);
	/* A signal's trampoline is described from one byte earlier, as if a call came before it. */
	const struct address_range *at =
		range_list_floor(&index->labels, extent ? extent->start + 1 : address);
	const char *name = at ? best_alias(index, &index->labels, at, address)->name : NULL;

	if (!at || at->start < edge || !range_list_find(&index->binary->sections, address) ||
	    (!extent && !index->has_full_table) ||
	    (!strcmp(name, "frame_dummy") && address - at->start >= FRAME_DUMMY_BYTES))
		return false;
	*found = (struct function){ name, at->start };
	return true;
}

static void add_stub(void *function_index, const struct plt_stub *stub)
{
	struct function_index *index = function_index;
	struct function target = { stub->symbol };

	if (target.name || find_sized(index, stub->resolver, &target))
		range_list_add(&index->stubs, stub->start, stub->end - stub->start,
			       (uintptr_t)xasprintf("%.*s@plt", (int)strcspn(target.name, "@"),
						    target.name));
}

bool function_find_stub(struct function_index *index, uint64_t address, struct function *found)
{
	const struct address_range *at;

	if (!plt_holds(index->binary, address))
		return false;
	if (!index->has_stubs) {
		index->has_stubs = true;
		plt_list_stubs(index->binary, add_stub, index);
		range_list_sort(&index->stubs);
	}
	at = range_list_find(&index->stubs, address);
	if (at)
		*found = (struct function){ (const char *)at->value, at->start };
	return at;
}

bool function_find_go(struct function_index *index, uint64_t address, struct go_place *place)
{
	if (!index->has_go_table)
		index->go = go_table_find(index->binary);
	index->has_go_table = true;
	return go_table_lookup(&index->go, address, place);
}

bool function_find(struct function_index *index, uint64_t address, struct function *found)
{
	const struct address_range *extent;
	struct go_place go;

	*found = (struct function){ 0 };
	if (find_sized(index, address, found) || function_find_stub(index, address, found))
		return true;
	if (function_find_go(index, address, &go)) {
		*found = (struct function){ go.function, go.entry };
		return true;
	}
	if (find_label(index, address, found))
		return true;
	extent = range_list_find(&index->extents, address);
	found->start = extent ? extent->start : 0;
	return extent;
}

void function_index_free(struct function_index *index)
{
	array_for_each (stub, &index->stubs)
		free((char *)stub->value);
	array_free(&index->stubs);
	array_free(&index->symbols);
	array_free(&index->sized);
	array_free(&index->labels);
	array_free(&index->extents);
}
