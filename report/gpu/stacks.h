/* These functions name the CPU stack that is behind a fault, a prefetch or a launch. */
#pragma once

#include "read/sample/resolver.h"

/* The strings of a frame are interned, or NULL. */
struct cpu_frame {
	const char *function, *dso, *file;
	uint64_t line;
};

/* A stack is interned, so equal stacks have one address. Its frames come leaf first. */
struct cpu_stack {
	const char *code; /* describes the leaf */
	const struct cpu_frame *frames;
	size_t depth;
};

/* For all three, the resolver @r must have entered the thread. They return NULL for no frames. */
const struct cpu_stack *cpu_stack_of_sample(struct resolver *r, const struct item *sample);

/* A fault that has no perf sample has only the instruction that CUPTI gave. */
const struct cpu_stack *cpu_stack_of_instruction(struct resolver *r, uint64_t ip);

/* The stack of a call leaves out the frames of CUDA itself. */
const struct cpu_stack *cpu_stack_of_call(struct resolver *r, const struct client_record *call);
