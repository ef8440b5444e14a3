/*
 * A client learns these facts about its process without help from the C library, whose functions
 * the program, a sanitizer or libfaketime may have replaced. Nothing here allocates. The only
 * system calls are those that the dynamic linker has already made to load the program.
 */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* This is the vDSO's clock_gettime(), once the first call has found it. */
extern int (*_Atomic process_clock)(clockid_t clock, struct timespec *now);

static inline uint64_t process_clock_ns(clockid_t clock)
{
	struct timespec now;

	process_clock(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Returns how far the process's time namespace sets @clock ahead of the machine's. */
int64_t process_time_offset(clockid_t clock);

/* Returns how many seccomp filters the task in the /proc file @status has, or -1 if unreadable. */
int64_t process_seccomp_filters(const char *status);

/* Returns the inode of the process's pid namespace, or 0 if /proc does not tell. */
uint64_t process_pid_namespace(void);
