/* The unwinder takes call stacks inside the program. It needs no frame pointers and no lock. */
#pragma once

#include "client/core/link.h"

/* The registers of a function's caller. */
struct caller {
	uintptr_t pc, sp, fp;
};

/* The compiler gives a function that asks for its frame's address a frame pointer. */
#define CALLER()                                                                                   \
	((struct caller){ (uintptr_t)__builtin_return_address(0),                                  \
			  (uintptr_t)__builtin_dwarf_cfa(),                                        \
			  *(uintptr_t *)__builtin_frame_address(0) })

/* Whoever knows a thread's stack sets this. Any other stack costs a system call for each page. */
extern THREAD_LOCAL struct stack_bounds {
	uintptr_t low, high;
} unwind_thread_stack;

/* Call once, before the first unwind(). It may allocate. */
void unwind_prepare(void);

/* Writes return addresses, leaf first. Returns how many: at least one, and at most @most. */
size_t unwind(const struct caller *from, uint64_t *frames, size_t most);

/* Call after code has been unloaded. */
void unwind_forget(void);
