/*
 * Preloaded into umrec, this stands in for a PMU with branch stacks. It opens cpu-clock with six
 * user registers instead. The kernel writes those where the branch stack would be, after the number
 * 2 for their ABI, so they read as two branches. tests/programs/watched.c fills them in.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	const struct perf_event_attr *asked;
	struct perf_event_attr attr;
	va_list args;
	long a[6];

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(args, long);
	va_end(args);
	asked = (const void *)a[0];
	if (number == SYS_perf_event_open && (asked->sample_type & PERF_SAMPLE_BRANCH_STACK)) {
		attr = *asked;
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
		attr.branch_sample_type = 0;
		attr.sample_regs_user = 0x3f;
		a[0] = (long)&attr;
	}
	return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
