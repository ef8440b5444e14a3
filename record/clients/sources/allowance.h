/* These limits keep the clients' rings from harming the programs that write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns how much memory all the rings that @readers drain may hold together. */
uint64_t allowance_of_recording(unsigned int readers);

/*
 * Returns how many blocks of its ring process @pid may map, given its present limits. It returns 0
 * if a system call might end the process. @threads is set to how many threads had to be checked.
 */
uint32_t allowance_of_process(uint32_t pid, uint64_t seccomp_filters, uint32_t *threads);

/* Returns false only if no thread of @pid has over @known seccomp filters. It counts @threads. */
bool allowance_has_new_filter(uint32_t pid, uint64_t known, uint32_t *threads);
