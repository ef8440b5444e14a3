/* The checks. docs/selftest.md says what each one demands. */
#pragma once

#include "selftest/check.h"

/* In faults.c. Each is run once for each capture. */
void check_faults(struct check *c);
void check_loss(struct check *c);
void check_causes(struct check *c);

/* In stacks.c. */
void check_stacks(struct check *c);
void check_cycles(struct check *c);

/* In objects.c. */
void check_alloc(struct check *c);
void check_mem(struct check *c);

/* In cuda.c. They share one recording. */
void check_cuda_kernels(struct check *c);
void check_cuda_copies(struct check *c);
void check_cuda_nvtx(struct check *c);
void check_cuda_graph(struct check *c);
void check_cuda_stacks(struct check *c);
void check_cuda_device(struct check *c);

/* In cuda_time.c. */
void check_cuda_clock(struct check *c);
void check_cuda_sigterm(struct check *c);

/* In cuda_managed.c. */
void check_cuda_counters(struct check *c);
void check_cuda_managed(struct check *c);
