/*
 * Preloaded into umrec, this stands in for a PMU. It refuses what the kernel refuses on the
 * machine that PMU_DOUBLE names, and opens cpu-clock in place of any other hardware event.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOADS 0x1cd
#define SHORTEST_PERIOD_NS 10000

static bool is(const char *machine)
{
	const char *name = getenv("PMU_DOUBLE");

	return name && !strcmp(name, machine);
}

static int refusal(const struct perf_event_attr *attr, int pid, int group_fd)
{
	if (is("precision-1") && attr->precise_ip > 1)
		return EOPNOTSUPP;
	if (is("ibs-linux-6.1") && pid != -1)
		return EINVAL;
	if (is("sapphire-rapids") && attr->config == LOADS)
		return attr->precise_ip == 3 ? EINVAL : group_fd < 0 ? ENODATA : 0;
	return 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attr;
	va_list args;
	long a[6];

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(args, long);
	va_end(args);
	if (number != SYS_perf_event_open)
		return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	attr = *(const struct perf_event_attr *)a[0];
	if (attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT) {
		errno = refusal(&attr, (int)a[1], (int)a[3]);
		if (errno)
			return -1;
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.config1 = attr.config2 = attr.precise_ip = 0;
		/* A timer as fast as a counter would leave the program no time. */
		if (!attr.freq && attr.sample_period)
			attr.sample_period += 4 * SHORTEST_PERIOD_NS;
	}
	return real(number, &attr, a[1], a[2], a[3], a[4], a[5]);
}
