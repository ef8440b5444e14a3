/* Finds the row of the CPU's code that is behind a fault or a prefetch. */
#pragma once

#include "read/sample/resolver.h"
#include "report/views/um/usage.h"

/* Each needs @r to have entered the thread. */
struct um_row *um_stack_of_sample(struct um_rows *rows, struct resolver *r,
				  const struct item *sample);

/* For a fault that has no sample, and so only the instruction that CUPTI gave. */
struct um_row *um_stack_of_instruction(struct um_rows *rows, struct resolver *r, uint64_t ip);

/* Without the frames of CUDA itself. */
struct um_row *um_stack_of_call(struct um_rows *rows, struct resolver *r,
				const struct client_record *call);
