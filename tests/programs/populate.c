/*
 * populate THREADS: faults whose populated size is known from /proc/self/pagemap.
 * Prints "KIND ADDRESS BYTES" for each: BYTES is what that one fault mapped.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "touch.h"

#define HUGE (2L << 20)
#define SPAN (4 * HUGE)

static pthread_barrier_t start;
static int file, pagemap;

static long present_bytes(const char *base)
{
	uint64_t entries[HUGE / PAGE];
	long bytes = 0;

	if (pread(pagemap, entries, sizeof(entries), (uintptr_t)base / HUGE * sizeof(entries)) !=
	    sizeof(entries))
		abort();
	for (size_t i = 0; i < HUGE / PAGE; i++)
		bytes += entries[i] >> 63 ? PAGE : 0;
	return bytes;
}

static void touch(const char *kind, volatile char *at, int write)
{
	long before = present_bytes((char *)at), bytes;

	if (write)
		*at = 1;
	else
		(void)*at;
	bytes = present_bytes((char *)at) - before;
	if (bytes)
		printf("%s %p %ld\n", kind, (void *)at, bytes);
}

/* Aligned and apart, so that each part of the page map belongs to one thread. */
static char *reserve(int advice)
{
	char *raw =
		mmap(NULL, SPAN + HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *base = (char *)(((uintptr_t)raw + HUGE - 1) & -(uintptr_t)HUGE);

	madvise(base, SPAN, advice);
	return base;
}

static void *work(void *unused)
{
	char *small = reserve(MADV_NOHUGEPAGE), *huge = reserve(MADV_HUGEPAGE);
	char *mapped =
		mmap(reserve(MADV_NORMAL), SPAN, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);

	pthread_barrier_wait(&start);
	for (long at = 5 * PAGE; at < SPAN; at += 32 * PAGE) {
		touch("small", small + at, 1);
		touch("huge", huge + at, 1);
		touch("file", mapped + at, 0);
	}
	return unused;
}

int main(int argc, char **argv)
{
	long threads = strtol(argv[argc - 1], NULL, 10);
	static char block[PAGE] = { 1 };
	pthread_t ids[64];

	pagemap = open("/proc/self/pagemap", O_RDONLY);
	file = open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
	for (int i = 0; i < SPAN / PAGE; i++) {
		if (write(file, block, PAGE) != PAGE)
			return 1;
	}
	pthread_barrier_init(&start, NULL, threads);
	for (long i = 1; i < threads; i++)
		pthread_create(&ids[i], NULL, work, NULL);
	work(NULL);
	for (long i = 1; i < threads; i++)
		pthread_join(ids[i], NULL);
	return 0;
}
