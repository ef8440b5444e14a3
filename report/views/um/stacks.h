/* These functions find the row of the CPU stack that is behind a fault or a prefetch. */
#pragma once

#include "read/sample/resolver.h"
#include "report/views/um/usage.h"

/* For all three, the resolver @r must have entered the thread. */
struct um_row *um_stack_of_sample(struct um_rows *rows, struct resolver *r,
				  const struct item *sample);

/* A fault that has no perf sample has only the instruction that CUPTI gave. */
struct um_row *um_stack_of_instruction(struct um_rows *rows, struct resolver *r, uint64_t ip);

/* The stack of a call leaves out the frames of CUDA itself. */
struct um_row *um_stack_of_call(struct um_rows *rows, struct resolver *r,
				const struct client_record *call);
