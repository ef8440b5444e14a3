/* Preloaded into umrec, this refuses the perf features that Linux 5.10 lacks. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORMAT_LOST (1U << 4)

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	const struct perf_event_attr *attr;
	va_list args;
	long a[6];

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(args, long);
	va_end(args);
	attr = (const void *)a[0];
	if (number == SYS_perf_event_open && ((attr->read_format & FORMAT_LOST) || attr->build_id ||
					      (attr->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE))) {
		errno = EINVAL;
		return -1;
	}
	return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
