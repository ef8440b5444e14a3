#include "symbols/unwind.h"

#include <dwarf.h>

#include "base/alloc.h"

const struct cfi_rule frame_pointer_rule = { .follows_frame_pointer = true };

/* The thread as it was in one frame, and the evaluation of one DWARF expression in that frame. */
struct machine {
	const struct stack_dump *dump;
	uint64_t regs[CFI_REGISTERS], known; /* by DWARF number; a bit for each register */
	uint64_t pc, stack_start, cfa, operands[16];
	unsigned int sp, fp; /* DWARF numbers */
	size_t depth;
	bool is_value; /* the expression's result is the register itself, not its address */
	bool ran_out;  /* a word that was needed lies outside the dump */
};

static bool read_stack(struct machine *m, uint64_t address, uint64_t *word)
{
	m->ran_out = m->dump->stack_len < 8 || address - m->stack_start > m->dump->stack_len - 8;
	if (!m->ran_out)
		memcpy(word, (const uint8_t *)m->dump->stack + (address - m->stack_start), 8);
	return !m->ran_out;
}

static bool push(struct machine *m, uint64_t value)
{
	if (m->depth == ARRAY_LEN(m->operands))
		return false;
	m->operands[m->depth++] = value;
	return true;
}

static bool push_register(struct machine *m, uint64_t reg, uint64_t offset)
{
	return reg < CFI_REGISTERS && (m->known >> reg & 1) && push(m, m->regs[reg] + offset);
}

/* The operations that compilers and C libraries use: for PLTs, signals and realigned stacks. */
static bool combine(struct machine *m, uint8_t atom)
{
	uint64_t b, *a;

	if (m->depth < 2)
		return false;
	b = m->operands[--m->depth];
	a = &m->operands[m->depth - 1];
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
	uint64_t *top = m->depth ? &m->operands[m->depth - 1] : NULL;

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
		return top && read_stack(m, *top, top);
	default:
		return combine(m, op->atom);
	}
}

static bool evaluate(struct machine *m, const struct cfi_rule *rule, const struct cfi_expression *e,
		     uint64_t *result)
{
	m->depth = 0;
	m->is_value = false;
	for (size_t i = 0; i < e->len; i++) {
		if (!execute(m, &rule->ops[e->first + i]))
			return false;
	}
	*result = m->depth ? m->operands[m->depth - 1] : 0;
	return m->depth > 0;
}

static bool apply(struct machine *m, const struct cfi_rule *rule)
{
	uint64_t values[CFI_REGISTERS], restored = 0, sp = m->regs[m->sp], pc = m->pc;
	bool ran_out = false;

	if (!evaluate(m, rule, &rule->cfa, &m->cfa))
		return false;
	for (size_t i = 0; i < rule->count; i++) {
		values[i] = 0;
		if (evaluate(m, rule, &rule->restores[i], &values[i]) &&
		    (m->is_value || read_stack(m, values[i], &values[i])))
			restored |= 1ULL << i;
		else if (rule->restores[i].reg == rule->return_reg)
			ran_out = m->ran_out;
	}
	m->regs[m->sp] = m->cfa;
	for (size_t i = 0; i < rule->count; i++) {
		unsigned int reg = rule->restores[i].reg;

		/* In an epilogue a register is already back, and its slot lies below the dump. */
		if (restored >> i & 1)
			m->regs[reg] = values[i];
		else if (reg == rule->return_reg || values[i] >= sp)
			m->known &= ~(1ULL << reg);
		m->known |= (restored >> i & 1) << reg;
	}
	m->pc = m->regs[rule->return_reg];
	m->ran_out = ran_out;
	return (m->known >> rule->return_reg & 1) && (m->cfa != sp || m->pc != pc);
}

static bool follow_frame_pointer(struct machine *m)
{
	uint64_t frame = m->regs[m->fp], sp = m->regs[m->sp];

	m->regs[m->sp] = frame + 16;
	return (m->known >> m->fp % 64 & 1) && frame >= sp && read_stack(m, frame + 8, &m->pc) &&
	       read_stack(m, frame, &m->regs[m->fp]);
}

enum unwind_end unwind_stack(const struct stack_dump *dump, size_t max_frames,
			     unwind_frame_fn *take, void *context)
{
	const struct arch_regs *arch = dump->arch;
	const record_word *value = dump->regs;
	uint64_t needed = 1ULL << arch->ip | 1ULL << arch->sp;
	uint64_t mask = dump->reg_mask ? dump->reg_mask : needed | 1ULL << arch->fp;
	struct machine m = { .dump = dump,
			     .sp = arch_regs_dwarf(arch, arch->sp),
			     .fp = arch_regs_dwarf(arch, arch->fp) };

	if (~mask & needed)
		return UNWIND_NO_RULE;
	for (; mask; mask &= mask - 1, value++) {
		int number = arch_regs_dwarf(arch, __builtin_ctzll(mask));

		if (number >= 0) {
			m.regs[number] = *value;
			m.known |= 1ULL << number;
		}
	}
	m.pc = m.regs[arch_regs_dwarf(arch, arch->ip)];
	m.stack_start = m.regs[m.sp];
	for (bool is_return = dump->ip_is_return; max_frames--;) {
		const struct cfi_rule *rule = take(context, m.pc, is_return);

		m.ran_out = false;
		if (!rule || rule->is_outermost)
			return rule ? UNWIND_WHOLE : UNWIND_NO_RULE;
		if (!(rule->follows_frame_pointer ? follow_frame_pointer(&m) : apply(&m, rule)))
			return m.ran_out ? UNWIND_OUT_OF_STACK : UNWIND_NO_RULE;
		m.pc &= arch->address_mask;
		/* A signal that came at address 0 followed a call through a null pointer. */
		if (!m.pc)
			return rule->is_signal_frame ? UNWIND_NO_RULE : UNWIND_WHOLE;
		is_return = !rule->is_signal_frame;
	}
	return UNWIND_TOO_DEEP;
}
