/* Two static functions fault on memory that an inlined wrapper allocated, under three callers. */
#include <stdlib.h>
#include <unistd.h>

#include "touch.h"

#ifndef MAKER
#define MAKER make_grid
#endif

#define KEEP __attribute__((noinline, used))

static inline __attribute__((always_inline)) char *xmalloc(size_t size)
{
	char *block = malloc(size);

	if (!block)
		abort();
	return block;
}

KEEP static char *MAKER(void)
{
	return xmalloc(400 * PAGE); /* the site */
}

KEEP static void rows(volatile char *at)
{
	for (long i = 0; i < 60; i++)
		at[i * PAGE] = 1; /* the line of rows */
}

KEEP static void columns(volatile char *at)
{
	for (long i = 0; i < 40; i++)
		at[i * PAGE] = 2;
}

KEEP static void both(void)
{
	rows(counted_pages(60));
	columns(counted_pages(40));
	__asm__ volatile("");
}

#ifdef DEAD_WEIGHT
#define TEN(x) x x x x x x x x x x
volatile int counter;
void never_called(void)
{
	TEN(TEN(TEN(counter++; counter++;)))
}
#endif

/* With an argument, it says that it runs and waits for a line, before the faults and after. */
static void meet(int argc)
{
	if (argc > 1 && (puts("here") < 0 || fflush(stdout) || getchar() == EOF))
		exit(1);
}

int main(int argc, char **argv)
{
	volatile char *grid;

	(void)argv;
	meet(argc);
	grid = MAKER();
	for (long i = 0; i < 400; i++)
		grid[i * PAGE] = 1;
	both();
	meet(argc);
	return 0;
}
