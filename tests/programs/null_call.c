/* A handler of SIGSEGV faults on a new page, after a call through a null pointer. */
#include <signal.h>
#include <unistd.h>

#include "touch.h"

static void (*volatile nothing)(void);
static volatile char *page;

static void on_crash(int number)
{
	*page = (char)number;
	_exit(0);
}

int main(void)
{
	page = counted_pages(1);
	signal(SIGSEGV, on_crash);
	nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
	return 1;
}
