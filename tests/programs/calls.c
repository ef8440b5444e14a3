/* Faults on known numbers of pages, along known paths of calls. An argument scales one of them. */
#include <stdlib.h>

#include "touch.h"

#define FRAME __attribute__((noinline))

static volatile int returns;

FRAME static void leaf(int pages)
{
	volatile char *memory = counted_pages(pages);

	for (int i = 0; i < pages; i++)
		memory[i * 4096L] = 1;
	returns++;
}

FRAME static void leaf_too(int pages)
{
	volatile char *memory = counted_pages(pages);

	for (int i = 0; i < pages; i++)
		memory[i * 4096L] = 2;
	returns++;
}

FRAME static void recurse(int depth, int pages)
{
	if (depth)
		recurse(depth - 1, pages);
	else
		leaf(pages);
	returns++;
}

FRAME static void both(int pages)
{
	leaf(pages);
	leaf_too(100);
	returns++;
}

int main(int argc, char **argv)
{
	both(argc > 1 ? atoi(argv[1]) : 300);
	recurse(argc > 2 ? atoi(argv[2]) : 5, 200);
	leaf_too(1);
	return 0;
}
