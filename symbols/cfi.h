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
	uint64_t start, end; /* the file offsets for which the rule holds */
	uint8_t return_reg, count, op_count;
	struct cfi_expression cfa, restores[CFI_REGISTERS];
	Dwarf_Op ops[];
};

/*
 * Returns NULL if @cfi is NULL or does not cover @address. The rule's range is in addresses, for
 * the caller to convert. Only one thread may use @cfi.
 */
struct cfi_rule *cfi_rule_find(Dwarf_CFI *cfi, uint64_t address);

/*
 * The form that nearly all rules of x86-64 have. The frame's base is sp or bp plus an offset. The
 * return address is at base - 8, and the caller's sp is the base.
 */
struct simple_rule {
	uint64_t start, end; /* as in the full rule; the end is excluded */
	bool is_outermost;   /* then the members below mean nothing */
	bool base_is_bp;
	int32_t base_offset;
	/*
	 * The caller's bp is at base + bp_offset, or unchanged if that is 0. An epilogue may
	 * already have popped it, so a slot below sp means unchanged too.
	 */
	int32_t bp_offset;
};

/* Reduces a rule of x86-64 code. Returns false if it is not simple, as that of a signal frame. */
bool cfi_rule_simplify(const struct cfi_rule *rule, struct simple_rule *simple);

/* The reverse of cfi_rule_simplify(). The caller frees the rule. */
struct cfi_rule *cfi_rule_expand(const struct simple_rule *simple);
