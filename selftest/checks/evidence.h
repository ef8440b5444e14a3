/* What several checks do to get a recording, and to read it. */
#pragma once

#include "selftest/check.h"

/* Records @program through the check's capture, in NAME.data; or skips. Returns its truth. */
const struct value *record_with_capture(struct check *c, const char *flags, const char *program);

/* Returns the samples of NAME.data in the range of @truth, and in the functions @syms. */
const struct value *samples_within(struct check *c, const struct value *truth, const char *syms);

/* Fails if the recording of @stats has lost samples, or counted some that it does not explain. */
void expect_no_loss(struct check *c, const struct value *stats);

/* Fails unless the known functions in @stack are @names, leaf first. Others may lie between. */
void expect_stack(struct check *c, const struct value *stack, const char *names);

struct gpu_run {
	const struct value *probe; /* what the GPU says of itself, when nothing records */
	const struct value *truth, *stats, *account, *records;
	const char *name;
};

/* Records @program with --cuda in PROGRAM.data; or skips if there is no GPU that CUPTI serves. */
struct gpu_run record_on_gpu(struct check *c, const char *flags, const char *program, int status);

/* The same with stacks and few of the CPU's faults. It also sets the run's @records. */
struct gpu_run read_gpu_records(struct check *c, const char *program, int status);

/* Skips if CUPTI refused with one of its codes for a kind of machine that it does not serve. */
void skip_if_unserved(struct check *c, const struct value *problem);

/* Returns the run's first problem whose text starts with @start, or NULL. */
const struct value *gpu_problem(const struct gpu_run *run, const char *start);

/* Fails if the run's GPU records were dropped, or left out for their times. */
void expect_no_gpu_loss(struct check *c, const struct gpu_run *run);

#define KNOWN_ADD "known_add(unsigned int*)"
#define KNOWN_NODE "known_node(unsigned int*)"
#define KNOWN_WAIT "known_wait(unsigned long)"

/* Whether @record is a run of the kernel @name. */
static inline bool is_kernel(const struct value *record, const char *name)
{
	return value_is(record, "kind", "kernel") && value_is(record, "name", name);
}
