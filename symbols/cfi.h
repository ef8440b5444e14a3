/* Unwinding rules, read from DWARF call frame information. symbols/unwind.h applies them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

#define CFI_REGISTERS 33

struct cfi_expression {
	uint8_t reg;	    /* the DWARF number of the register that the expression restores */
	uint8_t first, len; /* in the rule's ops */
};

/* A rule leads from one instruction to its caller. It is one allocation, and never changes. */
struct cfi_rule {
	bool is_signal_frame, is_outermost, follows_frame_pointer;
	uint8_t return_reg, count, op_count;
	struct cfi_expression cfa, restores[CFI_REGISTERS];
	Dwarf_Op ops[];
};

/* Returns NULL if @cfi is NULL or does not cover @address. Only one thread may use @cfi. */
struct cfi_rule *cfi_rule_find(Dwarf_CFI *cfi, uint64_t address);
