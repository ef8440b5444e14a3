/* For the programs that the tests compile for themselves, with the flags that each test needs. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#define PAGE 4096L

static inline char *fresh_pages(long count)
{
	char *base = (char *)mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(base, count * PAGE, MADV_NOHUGEPAGE);
	return base;
}

/* A function that takes exactly @count faults of its own. */
#define TOUCHER(name, count)                                                                       \
	__attribute__((noinline)) void name(void)                                                  \
	{                                                                                          \
		volatile char *base = fresh_pages(count);                                          \
		for (long i = 0; i < (count); i++)                                                 \
			base[i * PAGE] = 1;                                                        \
	}
