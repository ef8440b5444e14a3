/* How to get from a frame to its caller's, read from the .eh_frame of the code as it is loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The frame's base (the CFA) is the caller's stack pointer. All offsets count words. */
struct frame_rule {
	uint32_t base : 19;    /* above the stack pointer or the frame pointer; 0 ends the stack */
	uint32_t from_fp : 1;  /* which of the two */
	uint32_t indirect : 1; /* a realigned frame: its base is stored @base below the frame
				  pointer */
	uint32_t link : 11;    /* aarch64: the return address, below the base. Elsewhere it is 1 */
	uint32_t fp;	       /* the caller's frame pointer, below the base; 0 if unchanged */
};

/* Looks up what frame_rule_find() needs of the dynamic linker. */
void frame_rules_prepare(void);

/* For the call that returns to @address. It takes no lock with glibc 2.35 or later. */
struct frame_rule frame_rule_find(uintptr_t address);
