#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf-bench/workloads/workloads.h"

static long pages, rounds, page_size;
static bool read_only;

__attribute__((noinline, used)) static void storm_touch(volatile char *base)
{
	for (long i = 0; i < pages; i++) {
		if (read_only)
			(void)base[i * page_size];
		else
			base[i * page_size] = 1;
	}
}

static void *storm_worker(void *base)
{
	for (long r = 0; r < rounds; r++) {
		storm_touch(base);
		madvise(base, pages * page_size, MADV_DONTNEED);
	}
	return NULL;
}

static bool start_worker(pthread_t *id)
{
	size_t size = pages * page_size;
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return false;
	madvise(base, size, MADV_NOHUGEPAGE);
	printf("range %p %p\n", (void *)base, (void *)(base + size));
	return !pthread_create(id, NULL, storm_worker, base);
}

int faultstorm_main(int argc, char **argv)
{
	long threads = argc == 4 || argc == 5 ? strtol(argv[1], NULL, 10) : 0, started = 0;
	pthread_t *ids;

	if (threads <= 0) {
		fputs("usage: faultstorm THREADS PAGES ROUNDS [read]\n", stderr);
		return 2;
	}
	pages = strtol(argv[2], NULL, 10);
	rounds = strtol(argv[3], NULL, 10);
	read_only = argc == 5;
	page_size = sysconf(_SC_PAGESIZE);
	ids = calloc(threads, sizeof(*ids));
	while (ids && started < threads && start_worker(&ids[started]))
		started++;
	for (long t = 0; t < started; t++)
		pthread_join(ids[t], NULL);
	free(ids);
	if (started < threads) {
		fputs("faultstorm: out of memory or threads\n", stderr);
		return 1;
	}
	printf("faults %ld\n", threads * pages * rounds);
	return 0;
}
