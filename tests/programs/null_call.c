/* A handler of SIGSEGV faults on a new page, after a call through a null pointer. */
#include <signal.h>
#include <unistd.h>

#include "touch.h"

static void (*volatile nothing)(void);

static void on_crash(int number)
{
	*(volatile char *)counted_pages(1) = (char)number;
	_exit(0);
}

int main(void)
{
	signal(SIGSEGV, on_crash);
	nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
	return 1;
}
