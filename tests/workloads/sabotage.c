/*
 * Preloaded into the self-test, this makes the machine misbehave as SABOTAGE says. With
 * SABOTAGE_WRAPPER, each umrec that the self-test starts is run through that program.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool is(const char *sabotage)
{
	const char *chosen = getenv("SABOTAGE");

	return chosen && !strcmp(chosen, sabotage);
}

int execv(const char *path, char *const argv[])
{
	char *wrapper = getenv("SABOTAGE_WRAPPER"), *words[64] = { wrapper };

	if (!wrapper)
		return REAL(execv)(path, argv);
	for (size_t i = 0; argv[i] && i < 62; i++)
		words[i + 1] = argv[i];
	unsetenv("SABOTAGE_WRAPPER");
	return REAL(execv)(wrapper, words);
}

/* Two minutes pass as soon as a file named "late" appears. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int rc = REAL(clock_gettime)(clock_id, tp);

	tp->tv_sec += is("late") && !access("late", F_OK) ? 120 : 0;
	return rc;
}

static bool is_recorded(void)
{
	return getenv("UMREC_MARKER_FD");
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
	int rc = REAL(sched_getaffinity)(pid, cpusetsize, cpuset);

	if (is("many-cpus") && is_recorded())
		memset(cpuset, 0xff, 1024 / 8);
	return rc;
}

int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset)
{
	return is("many-cpus") && is_recorded() ? 0
						: REAL(sched_setaffinity)(pid, cpusetsize, cpuset);
}

int madvise(void *addr, size_t len, int advice)
{
	return is("keeps-pages") && advice == MADV_DONTNEED ? 0 : REAL(madvise)(addr, len, advice);
}

void qsort(void *base, size_t nmemb, size_t size, __compar_fn_t compar)
{
	/* Code without unwinding rules now lies between the program's functions. */
#ifdef __x86_64__
	static const unsigned char call[] = { 0x50, 0x48, 0x89, 0xfe, 0xff, 0xd1, 0x58, 0xc3 };
	static void *code;

	if (is("hides-callers") && nmemb == 2 && is_recorded()) {
		code = code ? code
			    : mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		((__typeof__(qsort) *)memcpy(code, call, sizeof(call)))(base, nmemb, size, compar);
		return;
	}
#endif
	REAL(qsort)(base, nmemb, size, compar);
}

long syscall(long number, ...)
{
	struct perf_event_attr attr;
	va_list args;
	long a[6];

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(args, long);
	va_end(args);
	if (number == SYS_bpf && is("no-bpf")) {
		errno = ENOSYS;
		return -1;
	}
	if (number == SYS_perf_event_open && is("skips-faults")) {
		attr = *(struct perf_event_attr *)a[0];
		if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_PAGE_FAULTS)
			attr.sample_period = 2;
		a[0] = (long)&attr;
	}
	return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
