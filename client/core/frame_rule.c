/*
 * The unwinders at hand do not suit a hook on malloc(): libgcc's takes microseconds and may
 * allocate, and libunwind's takes locks that a fork can leave held. This one follows only the
 * three registers that calls need, by the rules of DWARF 5, section 6.4.
 */
#include "client/core/frame_rule.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>
#include <string.h>

#ifdef __aarch64__
#define SP_REGISTER 31
#define FP_REGISTER 29
#else
#define SP_REGISTER 7
#define FP_REGISTER 6
#endif

#define MAX_REMEMBERED 4

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
	unsigned long long flags;
	void *start, *end, *link_map;
	const uint8_t *frame_index;
	unsigned long long reserved[12];
};

static int (*find_object)(void *address, struct found_object *found);

void frame_rules_prepare(void)
{
	find_object = (__typeof__(find_object))dlsym(RTLD_DEFAULT, "_dl_find_object");
	if (!find_object)
		dlerror();
}

static int search_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct found_object *found = context;
	bool holds = false;

	(void)size;
	found->frame_index = NULL;
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		uintptr_t start = info->dlpi_addr + p->p_vaddr;

		holds |= p->p_type == PT_LOAD && (uintptr_t)found->start - start < p->p_memsz;
		if (p->p_type == PT_GNU_EH_FRAME)
			found->frame_index = (const uint8_t *)start;
	}
	return holds;
}

static const uint8_t *index_for(uintptr_t pc)
{
	struct found_object found = { .start = (void *)pc };
	bool exists = find_object ? !find_object((void *)pc, &found)
				  : dl_iterate_phdr(search_object, &found);

	return exists ? found.frame_index : NULL;
}

static uint64_t take_leb(const uint8_t **at, bool is_signed)
{
	unsigned int shift = 0;
	uint64_t value = 0;
	uint8_t byte;

	do {
		byte = *(*at)++;
		value |= (uint64_t)(byte & 0x7f) << shift % 64;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) && shift < 64 ? value | ~0ULL << shift : value;
}

static uint64_t take_fixed(const uint8_t **at, size_t bytes)
{
	uint64_t value = 0;

	memcpy(&value, *at, bytes);
	*at += bytes;
	return value;
}

static size_t encoded_bytes(uint8_t encoding)
{
	return (encoding & 7) == DW_EH_PE_udata2 ? 2 : (encoding & 7) == DW_EH_PE_udata4 ? 4 : 8;
}

/* Searches the sorted table of .eh_frame_hdr, which every linker writes in this one encoding. */
static const uint8_t *find_entry(const uint8_t *index, uintptr_t pc, uintptr_t *function)
{
	const int32_t *table = (const int32_t *)(index + 12);
	size_t low = 0, high;

	if (index[0] != 1 || encoded_bytes(index[1]) != 4 || index[2] != DW_EH_PE_udata4 ||
	    index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;
	for (high = table[-1]; low < high;) {
		size_t middle = low + (high - low) / 2;

		if ((uintptr_t)index + table[2 * middle] <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	*function = (uintptr_t)index + table[2 * low - 2];
	return index + table[2 * low - 1];
}

/* Offsets are in bytes from the base; 0 for a register that is not saved, and 1 for a lost one. */
struct row {
	uint64_t base_register;
	int64_t base, link, fp;
	bool indirect;
};

struct machine {
	uint64_t code_unit, link_register, pc, target;
	int64_t data_unit;
	uint8_t address_encoding;
	bool has_augmentation;
	struct row row, initial, remembered[MAX_REMEMBERED];
	unsigned int depth;
};

static void set_register(struct machine *m, uint64_t reg, int64_t offset)
{
	if (reg == m->link_register)
		m->row.link = offset;
	if (reg == FP_REGISTER)
		m->row.fp = offset;
}

static void restore_register(struct machine *m, uint64_t reg)
{
	set_register(m, reg, reg == FP_REGISTER ? m->initial.fp : m->initial.link);
}

/* The only expression known here is the one of a frame that gcc has realigned: *(fp + offset). */
static void take_base_expression(struct machine *m, const uint8_t **at)
{
	uint64_t len = take_leb(at, false);
	const uint8_t *op = *at;

	*at += len;
	m->row.indirect = *op++ == DW_OP_breg0 + FP_REGISTER;
	m->row.base = (int64_t)take_leb(&op, true);
	m->row.indirect &= op + 1 == *at && *op == DW_OP_deref;
	m->row.base_register = m->row.indirect ? FP_REGISTER : UINT64_MAX;
}

/* Returns false for an instruction that it does not know. */
static bool step_base(struct machine *m, uint8_t op, const uint8_t **at)
{
	bool factored = op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf;

	if (op == DW_CFA_def_cfa_expression) {
		take_base_expression(m, at);
		return true;
	}
	if (op != DW_CFA_def_cfa && op != DW_CFA_def_cfa_register && op != DW_CFA_def_cfa_offset &&
	    !factored)
		return false;
	m->row.indirect = false;
	if (op != DW_CFA_def_cfa_offset && op != DW_CFA_def_cfa_offset_sf)
		m->row.base_register = take_leb(at, false);
	if (op != DW_CFA_def_cfa_register)
		m->row.base = (int64_t)take_leb(at, factored) * (factored ? m->data_unit : 1);
	return true;
}

static bool step(struct machine *m, uint8_t op, const uint8_t **at)
{
	uint64_t reg, operand;

	switch (op) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* aarch64: the return address is signed */
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		m->pc += take_fixed(at, 1U << (op - DW_CFA_advance_loc1)) * m->code_unit;
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		reg = take_leb(at, false);
		operand = take_leb(at, op == DW_CFA_offset_extended_sf);
		set_register(m, reg, (int64_t)operand * m->data_unit);
		return true;
	case DW_CFA_restore_extended:
		restore_register(m, take_leb(at, false));
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_register(m, take_leb(at, false), op == DW_CFA_undefined);
		return true;
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_register(m, take_leb(at, false), 1);
		operand = take_leb(at, false);
		*at += op == DW_CFA_register ? 0 : operand;
		return true;
	case DW_CFA_GNU_args_size:
		take_leb(at, false);
		return true;
	case DW_CFA_remember_state:
		m->remembered[m->depth % MAX_REMEMBERED] = m->row;
		return ++m->depth <= MAX_REMEMBERED;
	case DW_CFA_restore_state:
		m->row = m->remembered[(m->depth - 1) % MAX_REMEMBERED];
		return m->depth-- > 0;
	default:
		return step_base(m, op, at);
	}
}

static bool run(struct machine *m, const uint8_t *at, const uint8_t *end)
{
	while (at < end && m->pc <= m->target) {
		uint8_t op = *at++, operand = op & 0x3f;

		if ((op & 0xc0) == DW_CFA_advance_loc)
			m->pc += operand * m->code_unit;
		else if ((op & 0xc0) == DW_CFA_offset)
			set_register(m, operand, (int64_t)take_leb(&at, false) * m->data_unit);
		else if ((op & 0xc0) == DW_CFA_restore)
			restore_register(m, operand);
		else if (!step(m, op, &at))
			return false;
	}
	return true;
}

static bool run_common_entry(struct machine *m, const uint8_t *at)
{
	uint64_t len = take_fixed(&at, 4);
	const uint8_t *end = at + len, *data;
	const char *letters = (const char *)at + 5;
	uint8_t version = at[4];

	at += 5 + strlen(letters) + 1;
	m->code_unit = take_leb(&at, false);
	m->data_unit = (int64_t)take_leb(&at, true);
	m->link_register = version == 1 ? *at++ : take_leb(&at, false);
	m->has_augmentation = *letters == 'z';
	len = m->has_augmentation ? take_leb(&at, false) : 0;
	for (data = at; *letters; letters++) {
		if (*letters == 'R')
			m->address_encoding = *data++;
		else if (*letters == 'L')
			data++;
		else if (*letters == 'P')
			data += 1 + encoded_bytes(*data);
		else if (*letters != 'z' && *letters != 'B')
			return false; /* a signal's frame, among others */
	}
	return run(m, at + len, end);
}

static struct frame_rule rule_of(const struct row *row)
{
	int64_t base = row->indirect ? -row->base : row->base;
	struct frame_rule rule = { .base = base / 8,
				   .from_fp = row->base_register == FP_REGISTER,
				   .indirect = row->indirect,
				   .link = -row->link / 8,
				   .fp = row->fp < 0 ? -row->fp / 8 : 0 };

	if (rule.base * 8LL != base || !rule.link || rule.link * 8LL != -row->link ||
	    (!rule.from_fp && row->base_register != SP_REGISTER) || (row->fp > 0 && !row->indirect))
		return (struct frame_rule){ 0 };
	return rule;
}

struct frame_rule frame_rule_find(uintptr_t address)
{
	struct machine m = { .target = address - 1 };
	const uint8_t *index = index_for(m.target);
	const uint8_t *at = index ? find_entry(index, m.target, &m.pc) : NULL, *end;
	uint64_t len = at ? take_fixed(&at, 4) : 0, back;

	if (!len || len == UINT32_MAX)
		return (struct frame_rule){ 0 };
	end = at + len;
	back = take_fixed(&at, 4);
	if (!run_common_entry(&m, at - 4 - back))
		return (struct frame_rule){ 0 };
	m.initial = m.row;
	at += encoded_bytes(m.address_encoding);
	if (m.target - m.pc >= take_fixed(&at, encoded_bytes(m.address_encoding)))
		return (struct frame_rule){ 0 };
	len = m.has_augmentation ? take_leb(&at, false) : 0;
	return run(&m, at + len, end) ? rule_of(&m.row) : (struct frame_rule){ 0 };
}
