/* Faults for as long as it runs, in rounds, under the name that it is given. As "grow", each round
 * has new pages. */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "touch.h"

#define PAGES 200

__attribute__((noinline)) static void touch_round(volatile char *base)
{
	for (long i = 0; i < PAGES; i++)
		base[i * PAGE] = 1;
}

int main(int argc, char **argv)
{
	char *base = fresh_pages(PAGES);

	prctl(PR_SET_NAME, argv[argc - 1]);
	printf("%s is ready\n", argv[argc - 1]);
	fflush(stdout);
	for (;;) {
		touch_round(base);
		madvise(base, PAGES * PAGE, MADV_DONTNEED);
		if (!strcmp(argv[argc - 1], "grow"))
			base = fresh_pages(PAGES);
		usleep(20000);
	}
}
