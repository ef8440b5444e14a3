/* Memory that a count of samples, or a sum over processes, would misjudge. argv[1] picks a scene.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "touch.h"

#define SEGMENT_PAGES 512

/* At a fixed frequency this takes most of the samples, and burst() most of the faults. */
__attribute__((noinline)) static void trickle(void)
{
	volatile char *base = counted_pages(300);

	for (long i = 0; i < 300; i++) {
		base[i * PAGE] = 1;
		nanosleep(&(struct timespec){ 0, 1000000 }, NULL);
		for (volatile int spin = 0; spin < 200000; spin++)
			;
	}
}

TOUCHER(burst, 12000)

/* Each child maps the segment at an address of its own, and reads it from a place of its own. */
static void share(int flags)
{
	static char page[PAGE];
	int fd = open("segment", O_RDWR | O_CREAT | O_TRUNC, 0600);

	for (int i = 0; i < SEGMENT_PAGES; i++) {
		if (write(fd, page, PAGE) != PAGE)
			abort();
	}
	for (long child = 0; child < 8; child++) {
		if (!fork()) {
			volatile char *base;

			fresh_pages(1 + child * 16);
			base = mmap(NULL, SEGMENT_PAGES * PAGE, PROT_READ, flags, fd, 0);
			for (long i = 0; i < SEGMENT_PAGES; i++)
				(void)base[(i + child) % SEGMENT_PAGES * PAGE];
			_exit(0);
		}
		wait(NULL);
	}
}

/* Reads map the zero page, so they take no memory. */
static void read_pages(long count)
{
	volatile char *base = mmap(NULL, count * PAGE, PROT_READ,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	madvise((void *)base, count * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		(void)base[i * PAGE];
}

#define LONG_NAME(end)                                                                             \
	a_function_whose_name_is_much_longer_than_the_sixty_bytes_that_the_overview_shows_of_##end
TOUCHER(LONG_NAME(apples_and_then_some_more_words_that_tell_nothing), 400)
TOUCHER(LONG_NAME(pears_and_then_some_more_words_that_tell_nothing), 300)

int main(int argc, char **argv)
{
	if (argc > 2) {
		read_pages(atol(argv[2]));
	} else if (!strcmp(argv[1], "rates")) {
		trickle();
		burst();
	} else if (!strcmp(argv[1], "names")) {
		LONG_NAME(apples_and_then_some_more_words_that_tell_nothing)();
		LONG_NAME(pears_and_then_some_more_words_that_tell_nothing)();
	} else {
		share(strcmp(argv[1], "shared") ? MAP_PRIVATE : MAP_SHARED);
	}
	return 0;
}
