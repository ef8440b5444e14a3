/* User registers, numbered as perf_event_attr.sample_regs_user numbers them. */
#pragma once

#include <stdint.h>

#include "base/message.h"

struct arch_regs {
	const char *machine;	  /* as uname -m prints it */
	const char *const *names; /* by number; NULL for one that cannot be sampled */
	int count;
	int ip, sp, fp;
	int link;		  /* holds the return address after a call; 0 if the stack does */
	uint64_t address_mask;	  /* strips pointer authentication from a return address */
	const signed char *dwarf; /* DWARF's number for each, or -1; NULL where they are the same */
};

/* These return NULL for an architecture that umrec does not know. */
const struct arch_regs *arch_regs_find(const char *machine);
const struct arch_regs *arch_regs_native(void);

static inline int arch_regs_dwarf(const struct arch_regs *arch, int reg)
{
	return reg >= arch->count ? -1 : arch->dwarf ? arch->dwarf[reg] : reg;
}

/* Turns a list of this machine's register names into @mask. A NULL @list means all registers. */
int regs_parse(const char *list, uint64_t *mask, struct error *err);
