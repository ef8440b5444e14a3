/* The programs whose stacks are known. These pass through the C library's qsort(). */
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "selftest/programs/programs.h"
#include "selftest/programs/support.h"

#define SPIN_NS (300 * NS_PER_MS)
#define PAUSE_US 2000

int known_compare(const void *left, const void *right);
void known_nest(char *page, int depth);
void known_outer(char *page);
void known_spin(void);

KNOWN void known_spin(void)
{
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SPIN_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	}
}

KNOWN int known_compare(const void *left, const void *right)
{
	char *page = *(char *const *)left;

	if (page)
		known_write(page, 1);
	else
		known_spin();
	return page != *(char *const *)right;
}

KNOWN void known_nest(char *page, int depth)
{
	char *pair[] = { page, page };

	if (depth > 1)
		known_nest(page, depth - 1);
	else
		qsort(pair, 2, sizeof(*pair), known_compare);
	NO_TAIL_CALL();
}

KNOWN void known_outer(char *page)
{
	known_nest(page, 3);
	NO_TAIL_CALL();
}

/* The recorder first has to unwind the faults of this program's start, and to read the tables. */
void program_nest(struct json *truth)
{
	char *pages = map_pages(STACK_PAGES, truth);

	for (size_t i = 0; i < STACK_PAGES; i++) {
		if (i % (STACK_PAGES / 4) < 2)
			wait_for_idle_recorder();
		known_outer(pages + i * page_bytes());
		usleep(PAUSE_US);
	}
}

void program_spin(struct json *truth)
{
	(void)truth;
	known_outer(NULL);
}
