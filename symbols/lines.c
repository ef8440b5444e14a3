/*
 * libdw merges all sequences of a unit into one list. The rows of a function that the linker has
 * discarded then lie among those of real code, and nothing tells them apart. So the line program is
 * run here, one sequence at a time.
 */
#include "symbols/lines.h"

#include <dwarf.h>

#include "symbols/bytes.h"

struct row {
	uint64_t address, file, line;
};

struct line_program {
	const struct binary *binary;
	struct range_list *lines;
	struct input code, operand_counts;
	unsigned int instruction_bytes, line_range, opcode_base;
	int line_base;
	struct row row, last;
	bool in_sequence, is_kept;
};

bool lines_is_kept(const struct binary *b, uint64_t address)
{
	return address && (b->sections.len ? range_list_find(&b->sections, address) != NULL
					   : binary_code(b, address, 1) != NULL);
}

static bool read_header(struct line_program *p, struct input c)
{
	uint64_t len = input_number(&c, 4), offset_bytes = len == UINT32_MAX ? 8 : 4, version;
	struct input header;

	len = offset_bytes == 8 ? input_number(&c, 8) : len;
	p->code = input_part(&c, len);
	version = input_number(&p->code, 2);
	input_part(&p->code, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
	header = input_part(&p->code, input_number(&p->code, offset_bytes));
	p->instruction_bytes = input_number(&header, 1);
	input_part(&header, version >= 4 ? 2 : 1); /* operations in an instruction; is_stmt */
	p->line_base = (int)(input_number(&header, 1) ^ 0x80) - 0x80;
	p->line_range = input_number(&header, 1);
	p->opcode_base = input_number(&header, 1);
	p->operand_counts = header;
	return version >= 2 && version <= 5 && p->line_range && p->opcode_base;
}

/* A row lasts until the next one, so this adds the one before. */
static void emit_row(struct line_program *p)
{
	if (!p->in_sequence)
		p->is_kept = lines_is_kept(p->binary, p->row.address);
	else if (p->is_kept && p->row.address > p->last.address && (int32_t)p->last.line > 0)
		range_list_add(p->lines, p->last.address, p->row.address - p->last.address,
			       p->last.file << 32 | (uint32_t)p->last.line);
	p->in_sequence = true;
	p->last = p->row;
}

static void run_extended(struct line_program *p)
{
	struct input c = input_part(&p->code, input_varint(&p->code));
	uint64_t opcode = input_number(&c, 1);

	if (opcode == DW_LNE_set_address)
		p->row.address = input_number(&c, input_left(&c));
	if (opcode == DW_LNE_end_sequence) {
		emit_row(p);
		p->in_sequence = false;
		p->row = (struct row){ 0, 1, 1 };
	}
}

static void advance(struct line_program *p, uint64_t instructions)
{
	p->row.address += instructions * p->instruction_bytes;
}

static void run_standard(struct line_program *p, unsigned int opcode)
{
	switch (opcode) {
	case DW_LNS_copy:
		emit_row(p);
		break;
	case DW_LNS_advance_pc:
		advance(p, input_varint(&p->code));
		break;
	case DW_LNS_advance_line:
		p->row.line += input_signed(&p->code);
		break;
	case DW_LNS_set_file:
		p->row.file = input_varint(&p->code);
		break;
	case DW_LNS_const_add_pc:
		advance(p, (255 - p->opcode_base) / p->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		p->row.address += input_number(&p->code, 2);
		break;
	default:
		for (uint64_t n = input_number_at(p->operand_counts, opcode - 1, 1); n; n--)
			input_varint(&p->code);
	}
}

void lines_read(struct binary *b, Dwarf_Die *unit, struct range_list *lines)
{
	struct line_program p = { .binary = b, .lines = lines, .row = { 0, 1, 1 } };
	Elf *elf = dwarf_getelf(binary_dwarf(b));
	const Elf_Data *data = elf_section(elf, ".debug_line", NULL);
	Dwarf_Attribute attr;
	Dwarf_Word offset;

	data = data ? data : elf_section(elf, ".zdebug_line", NULL);
	if (!data || dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attr), &offset) ||
	    !read_header(&p, input_from(input_of(data->d_buf, data->d_size), offset)))
		return;
	while (input_left(&p.code)) {
		unsigned int opcode = input_number(&p.code, 1);

		if (opcode >= p.opcode_base) {
			advance(&p, (opcode - p.opcode_base) / p.line_range);
			p.row.line += p.line_base + (int)((opcode - p.opcode_base) % p.line_range);
			emit_row(&p);
		} else if (opcode) {
			run_standard(&p, opcode);
		} else {
			run_extended(&p);
		}
	}
	range_list_sort(lines);
}
