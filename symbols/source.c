#include "symbols/source.h"

#include <dwarf.h>

#include "symbols/lines.h"

#define MAX_NESTING 256
#define MAX_ORIGINS 16

struct unit {
	const struct binary *binary;
	Dwarf *dwarf; /* that has the unit's functions; NULL if that is a .dwo file that is missing
		       */
	Dwarf_Files *files;
	struct range_list lines, functions; /* the second maps addresses to DIE offsets */
};

static void add_ranges(const struct binary *b, struct range_list *list, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (lines_is_kept(b, start))
			range_list_add(list, start, end - start, dwarf_dieoffset(die));
	}
}

/* libdw's own search needs .debug_aranges, which clang does not write. */
static void index_units(struct source_index *index, Dwarf *dwarf)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		add_ranges(index->binary, &index->units, &die);
	range_list_sort(&index->units);
	index->has_units = true;
}

static int add_function(Dwarf_Die *die, void *unit)
{
	struct unit *u = unit;

	add_ranges(u->binary, &u->functions, die);
	return DWARF_CB_OK;
}

static struct unit *read_unit(const struct source_index *index, Dwarf_Die *die)
{
	struct unit *u = xcalloc(1, sizeof(*u));
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	u->binary = index->binary;
	if (!dwarf_getsrcfiles(die, &u->files, NULL))
		lines_read(index->binary, die, &u->lines);
	/* With -gsplit-dwarf the binary has only a skeleton of the unit, which holds the lines. */
	dwarf_cu_info(die->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	die = type == DW_UT_skeleton ? &split : die;
	u->dwarf = dwarf_cu_getdwarf(die->cu);
	if (u->dwarf && !index->lacks_supplement)
		dwarf_getfuncs(die, add_function, u, 0);
	range_list_sort(&u->functions);
	return u;
}

static const struct unit *unit_at(struct source_index *index, uint64_t address)
{
	Dwarf *dwarf = binary_dwarf(index->binary);
	const struct address_range *found;
	const struct unit *u;
	Dwarf_Die die;

	if (dwarf && !index->has_units)
		index_units(index, dwarf);
	found = range_list_find(&index->units, address);
	u = found ? map_get_ptr(&index->details, found->value) : NULL;
	if (u || !found || !dwarf_offdie(dwarf, found->value, &die))
		return u;
	return map_put_ptr(&index->details, found->value, read_unit(index, &die));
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

/* Replaces @die with the one that it is an instance or the definition of. */
static bool follow_origin(Dwarf_Die *die)
{
	Dwarf_Attribute attr;
	uint64_t offset = 0;

	if (!dwarf_attr(die, DW_AT_abstract_origin, &attr) &&
	    !dwarf_attr(die, DW_AT_specification, &attr))
		return false;
	if (attr.form != DW_FORM_ref_sup4)
		return dwarf_formref_die(&attr, die);
	/* libdw 0.188 would look for this offset in the binary, and not in its supplement. */
	memcpy(&offset, attr.valp, 4);
	return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(die->cu)), offset, die);
}

static const char *name_of(Dwarf_Die die)
{
	const char *plain = NULL;
	Dwarf_Attribute attr;

	for (int i = 0; i < MAX_ORIGINS && (!i || follow_origin(&die)); i++) {
		const char *name = dwarf_formstring(dwarf_attr(&die, DW_AT_linkage_name, &attr));

		if (name && (!strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2)))
			return name;
		plain = plain ? plain : dwarf_formstring(dwarf_attr(&die, DW_AT_name, &attr));
	}
	return plain;
}

static struct source_frame frame_at(const struct unit *u, uint64_t file, uint32_t line)
{
	return (struct source_frame){ NULL, dwarf_filesrc(u->files, file, NULL, NULL), line };
}

static struct source_frame call_site(const struct unit *u, Dwarf_Die *call)
{
	Dwarf_Word file, line;
	Dwarf_Attribute attr;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attr), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attr), &line))
		return (struct source_frame){ 0 };
	return frame_at(u, file, line);
}

/* Of more inlined calls than fit, those in the middle are left out. */
static void add_functions(const struct unit *u, Dwarf_Die die, uint64_t address,
			  struct source_frames *frames)
{
	Dwarf_Die calls[MAX_INLINE_DEPTH] = { die };
	size_t depth = 1;

	for (int i = 0; i < MAX_NESTING && descend(&die, address); i++) {
		if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
			continue;
		depth += depth < ARRAY_LEN(calls);
		calls[depth - 1] = die;
	}
	frames->depth = depth;
	for (size_t i = 0; i < depth; i++) {
		if (i)
			frames->items[i] = call_site(u, &calls[depth - i]);
		frames->items[i].function = name_of(calls[depth - 1 - i]);
	}
}

void source_lookup(struct source_index *index, uint64_t address, struct source_frames *frames)
{
	const struct unit *u = unit_at(index, address);
	const struct address_range *found = u ? range_list_find(&u->lines, address) : NULL;
	Dwarf_Die die;

	*frames = (struct source_frames){ .depth = 1 };
	if (!u)
		return;
	if (found)
		frames->items[0] = frame_at(u, found->value >> 32, found->value);
	frames->lacks_dwo = !u->dwarf;
	frames->lacks_inlines = !u->dwarf || index->lacks_supplement;
	found = range_list_find(&u->functions, address);
	if (found && dwarf_offdie(u->dwarf, found->value, &die))
		add_functions(u, die, address, frames);
}

static void free_unit(void *unit)
{
	struct unit *u = unit;

	array_free(&u->lines);
	array_free(&u->functions);
	free(u);
}

void source_index_free(struct source_index *index)
{
	map_free_with(&index->details, free_unit);
	array_free(&index->units);
}
