#include "symbols/cfi.h"

#include "base/alloc.h"

#define MAX_OPS 160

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
