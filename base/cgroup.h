/* What a process's control groups allow it. */
#pragma once

#include <stdint.h>

/* Returns the lowest memory limit of the cgroup of @pid and those above it, or else UNKNOWN. */
uint64_t cgroup_memory_limit(int pid);
