/* For the programs that the tests compile for themselves, with the flags that each test needs. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096L

static inline char *fresh_pages(long count)
{
	char *base = (char *)mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(base, count * PAGE, MADV_NOHUGEPAGE);
	return base;
}

/*
 * Fresh pages in a range of addresses that holds nothing else, which harness.py calls COUNTED.
 * A function also faults on its own code and stack now and then, so tests count by this range.
 */
static inline char *counted_pages(long count)
{
	for (char *at = (char *)0x50000000; at + count * PAGE <= (char *)0x70000000;
	     at += (count + 1) * PAGE) {
		if (mmap(at, count * PAGE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == at) {
			madvise(at, count * PAGE, MADV_NOHUGEPAGE);
			return at;
		}
	}
	abort();
}

/* A function that takes exactly @count faults on counted pages. */
#define TOUCHER(name, count)                                                                       \
	__attribute__((noinline)) void name(void)                                                  \
	{                                                                                          \
		volatile char *base = counted_pages(count);                                        \
		for (long i = 0; i < (count); i++)                                                 \
			base[i * PAGE] = 1;                                                        \
	}
