#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/alloc.h"

#define MAX_OPS 160
#define STACK_DEPTH 16

struct expression {
	uint8_t reg; /* that it restores */
	uint8_t first, len;
};

struct cfi_rule {
	bool is_signal_frame, is_outermost;
	uint8_t return_reg, count, op_count;
	struct expression cfa, restores[CFI_REGISTERS];
	Dwarf_Op ops[];
};

static bool keep_ops(struct cfi_rule *rule, struct expression *e, const Dwarf_Op *ops, size_t len)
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
	int return_reg = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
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

struct cfi_rule *cfi_rule_find(Dwarf_CFI *cfi, uint64_t address)
{
	struct cfi_rule *rule, *fitted = NULL;
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return NULL;
	rule = xcalloc(1, sizeof(*rule) + MAX_OPS * sizeof(*rule->ops));
	if (read_frame(rule, frame))
		fitted = xmemdup(rule, sizeof(*rule) + rule->op_count * sizeof(*rule->ops));
	free(rule);
	free(frame);
	return fitted;
}

bool unwind_read(const struct unwind_state *state, uint64_t address, uint64_t *word)
{
	if (state->stack_len < 8 || address - state->stack_start > state->stack_len - 8)
		return false;
	memcpy(word, state->stack + (address - state->stack_start), 8);
	return true;
}

struct machine {
	const struct unwind_state *state;
	uint64_t cfa, stack[STACK_DEPTH];
	size_t depth;
	bool is_value; /* the result is the register itself, not its address */
};

static bool push(struct machine *m, uint64_t value)
{
	if (m->depth == STACK_DEPTH)
		return false;
	m->stack[m->depth++] = value;
	return true;
}

static bool push_register(struct machine *m, uint64_t reg, uint64_t offset)
{
	return reg < CFI_REGISTERS && (m->state->known >> reg & 1) &&
	       push(m, m->state->regs[reg] + offset);
}

/* The operations that compilers and C libraries use: for PLTs, signals and realigned stacks. */
static bool combine(struct machine *m, uint8_t atom)
{
	uint64_t b, *a;

	if (m->depth < 2)
		return false;
	b = m->stack[--m->depth];
	a = &m->stack[m->depth - 1];
	switch (atom) {
	case DW_OP_plus:
		*a += b;
		return true;
	case DW_OP_minus:
		*a -= b;
		return true;
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_shl:
		*a <<= b % 64;
		return true;
	case DW_OP_ge:
		*a = (int64_t)*a >= (int64_t)b;
		return true;
	case DW_OP_drop:
		return true;
	default:
		return false;
	}
}

static bool execute(struct machine *m, const Dwarf_Op *op)
{
	uint64_t *top = m->depth ? &m->stack[m->depth - 1] : NULL;

	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(m, op->atom - DW_OP_breg0, op->number);
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(m, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(m, op->number);
	switch (op->atom) {
	case DW_OP_call_frame_cfa:
		return push(m, m->cfa);
	case DW_OP_bregx:
		return push_register(m, op->number, op->number2);
	case DW_OP_regx:
		m->is_value = true;
		return push_register(m, op->number, 0);
	case DW_OP_stack_value:
		m->is_value = true;
		return true;
	case DW_OP_plus_uconst:
		return push(m, op->number) && combine(m, DW_OP_plus);
	case DW_OP_deref:
		return top && unwind_read(m->state, *top, top);
	default:
		return combine(m, op->atom);
	}
}

static bool evaluate(struct machine *m, const struct cfi_rule *rule, const struct expression *e,
		     uint64_t *result)
{
	m->depth = 0;
	m->is_value = false;
	for (size_t i = 0; i < e->len; i++) {
		if (!execute(m, &rule->ops[e->first + i]))
			return false;
	}
	*result = m->depth ? m->stack[m->depth - 1] : 0;
	return m->depth > 0;
}

bool cfi_rule_apply(const struct cfi_rule *rule, struct unwind_state *state)
{
	uint64_t values[CFI_REGISTERS], restored = 0, sp = state->regs[state->sp_number],
					pc = state->pc;
	struct machine m;

	m.state = state;
	m.cfa = 0;
	if (rule->is_outermost || !evaluate(&m, rule, &rule->cfa, &m.cfa))
		return false;
	for (size_t i = 0; i < rule->count; i++) {
		values[i] = 0;
		if (evaluate(&m, rule, &rule->restores[i], &values[i]) &&
		    (m.is_value || unwind_read(state, values[i], &values[i])))
			restored |= 1ULL << i;
	}
	state->regs[state->sp_number] = m.cfa;
	for (size_t i = 0; i < rule->count; i++) {
		unsigned int reg = rule->restores[i].reg;

		/* In an epilogue a register is already back, and its slot lies below the dump. */
		if (restored >> i & 1)
			state->regs[reg] = values[i];
		else if (reg == rule->return_reg || values[i] >= sp)
			state->known &= ~(1ULL << reg);
		state->known |= (restored >> i & 1) << reg;
	}
	state->pc = state->regs[rule->return_reg];
	state->pc_is_exact = rule->is_signal_frame;
	return (state->known >> rule->return_reg & 1) && state->pc &&
	       (m.cfa != sp || state->pc != pc);
}
