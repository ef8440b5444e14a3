/* Spends 50 ms of CPU time in one function. */
#include <time.h>

static __attribute__((noinline)) void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 20)
		spin();
	return 0;
}
