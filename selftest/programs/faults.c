/* The programs whose faults are known by their number, their CPU or their cause. */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpumask.h"

#include "selftest/programs/programs.h"
#include "selftest/programs/support.h"

#define FLOOD_PAGES 256
#define CATCH_UP_US 200000

void program_tour(struct json *truth)
{
	struct cpumask allowed;
	char *next;

	require(!cpumask_get_affinity(&allowed), "sched_getaffinity");
	next = map_pages((size_t)cpumask_count(&allowed) * TOUR_PAGES, truth);
	json_count(truth, "online_cpus", sysconf(_SC_NPROCESSORS_ONLN));
	json_begin_array(truth, "stops");
	cpumask_for_each (cpu, &allowed) {
		unsigned int node = 0;

		run_on(cpu);
		require(!syscall(SYS_getcpu, NULL, &node, NULL), "getcpu");
		known_write(next, TOUR_PAGES);
		next += TOUR_PAGES * page_bytes();
		json_begin_object(truth, NULL);
		json_count(truth, "cpu", cpu);
		json_count(truth, "node", node);
		json_end_object(truth);
	}
	json_end_array(truth);
}

void program_flood(struct json *truth)
{
	pid_t recorder = recorder_pid();
	char *pages = map_pages(FLOOD_PAGES, truth);

	run_on(sched_getcpu());
	require(!kill(recorder, SIGSTOP), "kill");
	/* A signal stops each thread only when that thread next runs. */
	wait_for_idle_recorder();
	for (int round = 0; round < FLOOD_FAULTS / FLOOD_PAGES; round++) {
		known_write(pages, FLOOD_PAGES);
		madvise(pages, FLOOD_PAGES * page_bytes(), MADV_DONTNEED);
	}
	kill(recorder, SIGCONT);
	/* Before Linux 6.0, a loss is reported only along with a later sample in the same ring. */
	usleep(CATCH_UP_US);
	known_write(map_pages(1, NULL), 1);
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void write_forbidden(char *page)
{
	if (!sigsetjmp(recovery, 1))
		known_write(page, 1);
}

/* The child shares the pages until the parent has closed the pipe. */
static void write_after_fork(char *pages)
{
	int hold[2];
	pid_t child;
	char none;

	memset(pages, 1, CAUSE_PAGES * page_bytes());
	require(!pipe(hold), "pipe");
	child = fork();
	require(child >= 0, "fork");
	if (!child) {
		close(hold[1]);
		_exit((int)read(hold[0], &none, 1));
	}
	known_write(pages, CAUSE_PAGES);
	close(hold[1]);
	waitpid(child, NULL, 0);
}

/* Each page is a mapping of its own, so that no fault maps its neighbours. */
static void read_cached(char *pages)
{
	int fd = memfd_create("selftest", MFD_CLOEXEC);

	require(fd >= 0 && write(fd, "x", 1) == 1, "memfd_create");
	for (char *at = pages; at < pages + CAUSE_PAGES * page_bytes(); at += page_bytes()) {
		require(mmap(at, page_bytes(), PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == at,
			"mmap");
		known_read(at, 1);
	}
	close(fd);
}

void program_causes(struct json *truth)
{
	size_t bytes = CAUSE_PAGES * page_bytes();
	char *start = map_pages(SCENES * CAUSE_PAGES, truth), *pages;

	known_write(start + SCENE_FIRST_TOUCH * bytes, CAUSE_PAGES);

	pages = memset(start + SCENE_REFAULT * bytes, 1, bytes);
	madvise(pages, bytes, MADV_DONTNEED);
	known_write(pages, CAUSE_PAGES);

	pages = start + SCENE_ZERO_PAGE_WRITE * bytes;
	for (size_t at = 0; at < bytes; at += page_bytes()) {
		(void)((volatile char *)pages)[at];
		known_write(pages + at, 1);
	}

	read_cached(start + SCENE_PAGE_CACHE * bytes);

	pages = start + SCENE_PROTECTION * bytes;
	require(!mprotect(pages, bytes, PROT_NONE), "mprotect");
	signal(SIGSEGV, recover);
	for (size_t at = 0; at < bytes; at += page_bytes())
		write_forbidden(pages + at);
	signal(SIGSEGV, SIG_DFL);

	write_after_fork(start + SCENE_COPY_ON_WRITE * bytes);
}
