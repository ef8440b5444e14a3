/*
 * Preloaded into umrec, this makes each thread's first stopping of an event slow, as stopping the
 * events of hundreds of CPUs is. The thread sleeps meanwhile, or works if SLOW_STOP_SPINS is set.
 */
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

int ioctl(int fd, unsigned long request, ...)
{
	static __thread bool was_slow;
	va_list args;
	long arg;

	va_start(args, request);
	arg = va_arg(args, long);
	va_end(args);
	if (request == PERF_EVENT_IOC_DISABLE && !was_slow) {
		uint64_t end = clock_ns(CLOCK_MONOTONIC) + 1500 * NS_PER_MS;

		was_slow = true;
		while (clock_ns(CLOCK_MONOTONIC) < end) {
			if (!getenv("SLOW_STOP_SPINS"))
				sleep(1);
		}
	}
	return (int)syscall(SYS_ioctl, fd, request, arg);
}
