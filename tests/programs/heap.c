/* heap [wait]: a heap with known answers. With "wait", it pauses while it holds its peak. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1L << 20)
#define SITE static __attribute__((noinline))

static void *volatile kept;

SITE void *table(size_t size)
{
	return kept = malloc(size);
}

SITE void *for_reader(void)
{
	return kept = table(8 * MIB);
}

SITE void *for_writer(void)
{
	return kept = table(2 * MIB);
}

SITE void *before_peak(void)
{
	return kept = malloc(9 * MIB);
}

SITE void *leak(void)
{
	return kept = calloc(10, 100);
}

SITE void *scratch(void)
{
	return kept = malloc(64);
}

SITE void *grow(void *old, size_t size)
{
	return kept = realloc(old, size);
}

SITE void *in_child(void)
{
	return kept = malloc(5000);
}

SITE void *before_exec(void)
{
	return kept = malloc(7000);
}

static void *release(void *block)
{
	free(block);
	return NULL;
}

int main(int argc, char **argv)
{
	char *read_table, *write_table, *list = NULL, byte;
	pthread_t thread;

	(void)argv;
	free(before_peak());
	for (int i = 0; i < 300; i++)
		free(scratch());
	for (int i = 0; i < 3; i++)
		leak();
	for (size_t size = 1000; size <= 4000; size += 1000)
		list = grow(list, size);
	/* The first child frees its copy of the list, and the second discards its heap. */
	for (int i = 0; i < 2; i++) {
		if (!fork()) {
			free(list);
			if (i && before_exec())
				execlp("true", "true", NULL);
			_exit(!in_child());
		}
		wait(NULL);
	}
	read_table = for_reader();
	write_table = for_writer();
	for (long at = 0; at < MIB; at += 4096)
		((volatile char *)read_table)[at] = 1;
	if (argc > 1 && (write(1, "waiting\n", 8) != 8 || read(0, &byte, 1) < 0))
		abort();
	free(list);
	free(read_table);
	return pthread_create(&thread, NULL, release, write_table) || pthread_join(thread, NULL);
}
