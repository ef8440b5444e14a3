/*
 * Work of known amounts, for breakpoints, filters and branch stacks.
 *   watched store N     stores to a variable N times, and loads it 2 N times
 *   watched write N     writes 1 to N bytes to /dev/null
 *   watched branch N    spins N million times with two made-up branches in its registers
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

volatile long watched;

__attribute__((noinline)) void store(long value)
{
	watched = value;
}

__attribute__((noinline)) long load(void)
{
	return watched;
}

/* As far as the registers say, main() called load(), which called this and was mispredicted. */
__attribute__((noinline)) void spin(long turns, const char *outermost)
{
#ifdef __x86_64__
	__asm__ volatile("1: dec %0; jnz 1b"
			 : "+r"(turns)
			 : "a"((char *)load + 1), "b"(spin), "c"(1L | 7 << 4 | 4 << 20),
			   "d"(outermost + 1), "S"(load), "D"(2L));
#else
	(void)turns;
	(void)outermost;
#endif
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	int null = open("/dev/null", O_WRONLY);

	if (!count)
		return 2;
	if (!strcmp(argv[1], "branch"))
		spin(count * 1000000, (const char *)main);
	for (long i = 1; i <= count && !strcmp(argv[1], "store"); i++) {
		store(i);
		if (load() + load() != 2 * i)
			return 1;
	}
	for (long i = 1; i <= count && !strcmp(argv[1], "write"); i++) {
		if (write(null, argv[0], i) != i)
			return 1;
	}
	return 0;
}
