#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf-bench/workloads/workloads.h"

static long n, threads;
static double *a, *b, *c;

__attribute__((noinline, used)) static void multiply_row(long i)
{
	for (long j = 0; j < n; j++) {
		double sum = 0;

		for (long k = 0; k < n; k++)
			sum += a[i * n + k] * b[k * n + j];
		c[i * n + j] = sum;
	}
}

static void *multiply_worker(void *first)
{
	for (long i = (long)first; i < n; i += threads)
		multiply_row(i);
	return NULL;
}

static long multiply(pthread_t *ids)
{
	long started = 0;

	b = a + n * n;
	c = b + n * n;
	for (long i = 0; i < n * n; i++) {
		a[i] = (double)(i % 7);
		b[i] = (double)(i % 5);
	}
	while (started < threads &&
	       !pthread_create(&ids[started], NULL, multiply_worker, (void *)started))
		started++;
	for (long t = 0; t < started; t++)
		pthread_join(ids[t], NULL);
	return started;
}

int matrix_main(int argc, char **argv)
{
	pthread_t *ids;
	int status;

	threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	n = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	if (threads <= 0 || n <= 0 || n > 100000) {
		fputs("usage: matrix THREADS N\n", stderr);
		return 2;
	}
	a = calloc(3 * n * n, sizeof(*a));
	ids = calloc(threads, sizeof(*ids));
	status = !a || !ids || multiply(ids) < threads;
	if (status)
		fputs("matrix: out of memory or threads\n", stderr);
	else
		printf("checksum %.0f\n", c[n * n - 1]);
	free(ids);
	free(a);
	return status;
}

size_t matrix_size(size_t cpus)
{
	size_t size = 100;

	while (size * size * size < cpus * 400000000)
		size += 100;
	return size;
}
