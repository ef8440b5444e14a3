#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/alloc.h"

#define MAX_OPS 160

/* DWARF's numbers for the registers of x86-64. */
enum {
	X86_BP = 6,
	X86_SP = 7,
	X86_RETURN = 16,
};

static bool keep_ops(struct cfi_rule *rule, struct cfi_expression *e, const Dwarf_Op *ops,
		     size_t len)
{
	if (len > (size_t)MAX_OPS - rule->op_count)
		return false;
	e->first = rule->op_count;
	e->len = len;
	memcpy(rule->ops + rule->op_count, ops, len * sizeof(*ops));
	rule->op_count += len;
	return true;
}

static bool read_frame(struct cfi_rule *rule, Dwarf_Frame *frame)
{
	int return_reg = dwarf_frame_info(frame, &rule->start, &rule->end, &rule->is_signal_frame);
	Dwarf_Op room[3], *ops;
	size_t len;

	if (return_reg < 0 || return_reg >= CFI_REGISTERS || dwarf_frame_cfa(frame, &ops, &len) ||
	    !len || !keep_ops(rule, &rule->cfa, ops, len))
		return false;
	rule->return_reg = return_reg;
	/* A register without an expression is taken to be unchanged. */
	for (int reg = 0; reg < CFI_REGISTERS; reg++) {
		if (dwarf_frame_register(frame, reg, room, &ops, &len))
			continue;
		rule->is_outermost |= reg == return_reg && !len && ops;
		rule->restores[rule->count].reg = reg;
		if (len && !keep_ops(rule, &rule->restores[rule->count++], ops, len))
			return false;
	}
	return true;
}

/* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. */
static bool starts_its_row(Dwarf_CFI *cfi, const struct cfi_rule *rule)
{
	Dwarf_Addr end = 0;
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(cfi, rule->start, &frame))
		return false;
	dwarf_frame_info(frame, NULL, &end, NULL);
	free(frame);
	return end == rule->end;
}

struct cfi_rule *cfi_rule_find(Dwarf_CFI *cfi, uint64_t address)
{
	union {
		struct cfi_rule rule;
		char room[sizeof(struct cfi_rule) + MAX_OPS * sizeof(Dwarf_Op)];
	} draft;
	struct cfi_rule *rule = memset(&draft, 0, sizeof(*rule)), *fitted = NULL;
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return NULL;
	if (read_frame(rule, frame))
		fitted = xmemdup(rule, sizeof(*rule) + rule->op_count * sizeof(*rule->ops));
	if (fitted && fitted->start != address && !starts_its_row(cfi, fitted))
		fitted->start = address;
	free(frame);
	return fitted;
}

/* Whether @e says that its register is saved near the frame's base. */
static bool is_slot(const struct cfi_rule *rule, const struct cfi_expression *e, int32_t *offset)
{
	const Dwarf_Op *ops = rule->ops + e->first;

	if (e->len != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return false;
	*offset = (int32_t)ops[1].number;
	return *offset && *offset == (int64_t)ops[1].number;
}

bool cfi_rule_simplify(const struct cfi_rule *rule, struct simple_rule *simple)
{
	const Dwarf_Op *base = rule->ops + rule->cfa.first;
	int32_t return_offset = 0;

	*simple = (struct simple_rule){ rule->start, rule->end, rule->is_outermost };
	if (rule->follows_frame_pointer)
		*simple = (struct simple_rule){ rule->start, rule->end, false, true, 16, -16 };
	if (rule->is_outermost || rule->follows_frame_pointer)
		return true;
	if (rule->is_signal_frame || rule->return_reg != X86_RETURN || rule->cfa.len != 1 ||
	    base->atom != DW_OP_bregx || (base->number != X86_SP && base->number != X86_BP))
		return false;
	simple->base_is_bp = base->number == X86_BP;
	simple->base_offset = (int32_t)base->number2;
	for (const struct cfi_expression *e = rule->restores; e < rule->restores + rule->count;
	     e++) {
		/* libdw spells out the default for sp: its value is the base. */
		bool is_base = e->len == 2 && rule->ops[e->first].atom == DW_OP_call_frame_cfa &&
			       rule->ops[e->first + 1].atom == DW_OP_stack_value;

		if ((e->reg == X86_SP && !is_base) ||
		    (e->reg == X86_BP && !is_slot(rule, e, &simple->bp_offset)) ||
		    (e->reg == X86_RETURN && !is_slot(rule, e, &return_offset)))
			return false;
	}
	return return_offset == -8 && simple->base_offset == (int64_t)base->number2;
}

struct cfi_rule *cfi_rule_expand(const struct simple_rule *simple)
{
	const Dwarf_Op ops[] = {
		{ DW_OP_bregx, simple->base_is_bp ? X86_BP : X86_SP, simple->base_offset },
		{ DW_OP_call_frame_cfa },
		{ DW_OP_plus_uconst, -8 },
		{ DW_OP_call_frame_cfa },
		{ DW_OP_plus_uconst, simple->bp_offset },
	};
	struct cfi_rule *rule = xcalloc(1, sizeof(*rule) + sizeof(ops));

	*rule = (struct cfi_rule){
		.is_outermost = simple->is_outermost,
		.start = simple->start,
		.end = simple->end,
		.return_reg = X86_RETURN,
		.count = simple->bp_offset ? 2 : 1,
		.op_count = ARRAY_LEN(ops),
		.cfa = { .len = 1 },
		.restores = { { X86_RETURN, 1, 2 }, { X86_BP, 3, 2 } },
	};
	memcpy(rule->ops, ops, sizeof(ops));
	return rule;
}
