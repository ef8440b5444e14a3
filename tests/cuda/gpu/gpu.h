/*
 * A stand-in for libcuda.so.1 with a GPU behind it, for the self-test's programs. It is compiled
 * against the real cuda.h, so it has only the symbols that a real program would link. It reports
 * its work to the double of CUPTI. The words of GPU_DOUBLE, as NAME or NAME=NUMBER, make it
 * misbehave.
 */
#pragma once

#include "tests/cuda/double.h"

/* Returns the number of a word in GPU_DOUBLE, 1 if it has none, or 0 if the word is absent. */
long quirk(const char *name);

/* Ends the process with status 70 unless @condition holds. */
#define demand(condition, rule) ((condition) ? (void)0 : give_up(rule))
_Noreturn void give_up(const char *rule);

void *managed_map(size_t bytes);

/* If @address is managed, these move its array to the GPU, from @start on, and close it to the CPU.
 */
void managed_begin_kernel(uint64_t address, uint64_t start);
void managed_end_kernel(uint64_t address);

int take_nvtx(void *export_table);
