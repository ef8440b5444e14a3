#include "symbols/source.h"

#include <dwarf.h>

#define MAX_NESTING 256

static void add_ranges(struct range_list *list, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* The linker leaves functions that it discarded at address 0. */
		if (start)
			range_list_add(list, start, end - start, dwarf_dieoffset(die));
	}
}

/* libdw's own search needs .debug_aranges, which clang does not write. */
static void index_units(struct source_index *index, Dwarf *dwarf)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		add_ranges(&index->units, &die);
	range_list_sort(&index->units);
	index->has_units = true;
}

static int add_function(Dwarf_Die *die, void *list)
{
	add_ranges(list, die);
	return DWARF_CB_OK;
}

static const struct range_list *functions_of(struct source_index *index, Dwarf_Die *unit)
{
	struct range_list *list = map_get_ptr(&index->functions, dwarf_dieoffset(unit));

	if (!list) {
		list = map_find_or_add(&index->functions, dwarf_dieoffset(unit), sizeof(*list));
		dwarf_getfuncs(unit, add_function, list, 0);
		range_list_sort(list);
	}
	return list;
}

/* Replaces @die with its child that holds @address. */
static bool descend(Dwarf_Die *die, uint64_t address)
{
	Dwarf_Die child;

	for (int rc = dwarf_child(die, &child); !rc; rc = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) > 0) {
			*die = child;
			return true;
		}
	}
	return false;
}

static const char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attr;
	const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attr));

	return name && !strncmp(name, "_Z", 2) ? name : dwarf_diename(die);
}

static struct source_frame call_site(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct source_frame frame = { 0 };
	Dwarf_Word file, line;
	Dwarf_Attribute attr;
	Dwarf_Files *files;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attr), &file) &&
	    !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attr), &line) &&
	    !dwarf_getsrcfiles(unit, &files, NULL)) {
		frame.file = dwarf_filesrc(files, file, NULL, NULL);
		frame.line = line;
	}
	return frame;
}

size_t source_lookup(struct source_index *index, Dwarf *dwarf, uint64_t address,
		     struct source_frame frames[MAX_INLINE_DEPTH])
{
	Dwarf_Die unit, die, calls[MAX_INLINE_DEPTH - 1];
	const struct address_range *found;
	size_t depth = 0;
	Dwarf_Line *line;
	int number = 0;

	frames[0] = (struct source_frame){ 0 };
	if (dwarf && !index->has_units)
		index_units(index, dwarf);
	found = range_list_find(&index->units, address);
	if (!found || !dwarf_offdie(dwarf, found->value, &unit))
		return 1;
	line = dwarf_getsrc_die(&unit, address);
	if (line && !dwarf_lineno(line, &number) && number > 0)
		frames[0] = (struct source_frame){ NULL, dwarf_linesrc(line, NULL, NULL), number };
	found = range_list_find(functions_of(index, &unit), address);
	if (!found || !dwarf_offdie(dwarf, found->value, &die))
		return 1;
	for (int i = 0; i < MAX_NESTING && depth < ARRAY_LEN(calls) && descend(&die, address);
	     i++) {
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			calls[depth++] = die;
	}
	for (size_t i = 0; i < depth; i++) {
		frames[i].function = name_of(&calls[depth - 1 - i]);
		frames[i + 1] = call_site(&unit, &calls[depth - 1 - i]);
	}
	return depth + 1;
}

void source_index_free(struct source_index *index)
{
	map_for_each (slot, &index->functions)
		array_free((struct range_list *)slot->ptr);
	map_free_values(&index->functions);
	array_free(&index->units);
}
