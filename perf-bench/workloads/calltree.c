#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf-bench/workloads/workloads.h"

#define PAGES 16384
#define PATHS 1024
#define DEPTH 12

struct walk {
	volatile char *page;
	uint64_t path; /* each four bits choose a function */
	void *volatile frame;
};

static void (*const steps[16])(struct walk *walk, int depth);

/* Taking its address gives the function a frame pointer, and doing so last prevents a tail call. */
#define STEP(n)                                                                                    \
	static void step_##n(struct walk *walk, int depth)                                         \
	{                                                                                          \
		if (depth)                                                                         \
			steps[(walk->path >> 4 * depth) % 16](walk, depth - 1);                    \
		else                                                                               \
			(void)walk->page[n];                                                       \
		walk->frame = __builtin_frame_address(0);                                          \
	}
#define EACH(f)                                                                                    \
	f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define NAME(n) step_##n,

EACH(STEP)
static void (*const steps[16])(struct walk *walk, int depth) = { EACH(NAME) };

int calltree_main(int argc, char **argv)
{
	long faults = argc == 2 ? strtol(argv[1], NULL, 10) : 0, page_size = sysconf(_SC_PAGESIZE);
	char *base = mmap(NULL, PAGES * page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (faults <= 0 || base == MAP_FAILED) {
		fputs(faults <= 0 ? "usage: calltree FAULTS\n" : "calltree: out of memory\n",
		      stderr);
		return faults <= 0 ? 2 : 1;
	}
	madvise(base, PAGES * page_size, MADV_NOHUGEPAGE);
	for (long i = 0; i < faults; i++) {
		struct walk walk = { base + i % PAGES * page_size,
				     (i % PATHS + 1) * 0x9e3779b97f4a7c15ULL };

		if (i % PAGES == 0)
			madvise(base, PAGES * page_size, MADV_DONTNEED);
		steps[walk.path >> 60](&walk, DEPTH - 1);
	}
	printf("faults %ld\n", faults);
	return 0;
}
