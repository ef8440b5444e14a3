#include "selftest/programs/support.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "selftest/programs/programs.h"

#define IDLE_POLL_US 10000
#define MOST_IDLE_POLLS 300

void require(bool worked, const char *what)
{
	if (worked)
		return;
	fprintf(stderr, "The test program could not go on: %s: %s.\n", what, strerror(errno));
	exit(1);
}

size_t page_bytes(void)
{
	return sysconf(_SC_PAGESIZE);
}

char *map_pages(size_t pages, struct json *truth)
{
	size_t bytes = pages * page_bytes();
	char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(start != MAP_FAILED, "mmap");
	madvise(start, bytes, MADV_NOHUGEPAGE);
	if (truth) {
		json_address(truth, "start", (uintptr_t)start);
		json_address(truth, "end", (uintptr_t)start + bytes);
		json_count(truth, "page_bytes", page_bytes());
	}
	return start;
}

KNOWN void known_write(char *start, size_t pages)
{
	for (size_t i = 0, step = page_bytes(); i < pages; i++)
		((volatile char *)start)[i * step] = 1;
}

KNOWN void known_read(const char *start, size_t pages)
{
	for (size_t i = 0, step = page_bytes(); i < pages; i++)
		(void)((const volatile char *)start)[i * step];
}

void run_on(int cpu)
{
	struct cpumask one = { 0 };

	require(cpu >= 0, "sched_getcpu");
	cpumask_add(&one, cpu);
	require(!cpumask_set_affinity(&one), "sched_setaffinity");
}

pid_t recorder_pid(void)
{
	if (!getenv(SELFTEST_VARIABLE)) {
		fputs("This program signals its parent, which must be `umrec record`. If it is, "
		      "set " SELFTEST_VARIABLE "=1.\n",
		      stderr);
		exit(2);
	}
	return getppid();
}

static bool is_running(pid_t pid)
{
	struct names threads = file_list("/proc/%d/task", pid);
	bool runs = false;

	array_for_each (tid, &threads) {
		char *status = runs ? NULL : file_read_text("/proc/%d/task/%s/status", pid, *tid);

		runs |= status && (strstr(status, "\nState:\tR") || strstr(status, "\nState:\tD"));
		free(status);
	}
	names_free(&threads);
	return runs;
}

void wait_for_idle_recorder(void)
{
	int tries = 0;

	do
		usleep(IDLE_POLL_US);
	while (is_running(getppid()) && ++tries < MOST_IDLE_POLLS);
}
