/* One step of unwinding a stack dump, by DWARF call frame information. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

#define CFI_REGISTERS 33

/* A thread's registers under their DWARF numbers, and the part of its stack that was dumped. */
struct unwind_state {
	uint64_t regs[CFI_REGISTERS];
	uint64_t known; /* a bit for each */
	uint64_t pc;
	int sp_number;
	bool pc_is_exact; /* not a return address: the first frame, or one that a signal interrupted
			   */
	const uint8_t *stack;
	uint64_t stack_start, stack_len;
};

bool unwind_read(const struct unwind_state *state, uint64_t address, uint64_t *word);

/* How to get from one address to its caller. One allocation, which any thread may read. */
struct cfi_rule;

/* NULL if @cfi is NULL or does not cover @address. Not safe for threads. */
struct cfi_rule *cfi_rule_find(Dwarf_CFI *cfi, uint64_t address);

/* Moves @state to the caller. False at the outermost frame, and where the dump runs out. */
bool cfi_rule_apply(const struct cfi_rule *rule, struct unwind_state *state);
