/* workload NAME ARGS...: the programs that the end-to-end tests record. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf-bench/workloads/workloads.h"

#define PAGE 4096L

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static char *fresh_pages(long count, int prot)
{
	char *base = mmap(NULL, count * PAGE, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		abort();
	madvise(base, count * PAGE, MADV_NOHUGEPAGE);
	return base;
}

static void touch(volatile char *base, long count)
{
	for (long i = 0; i < count; i++)
		base[i * PAGE] = 1;
}

static void wait_for_line(void)
{
	char c;

	fflush(stdout);
	while (read(STDIN_FILENO, &c, 1) == 1 && c != '\n')
		;
}

static void *named_thread(void *index)
{
	char name[16];

	snprintf(name, sizeof(name), "named-%d", (short)(long)index);
	prctl(PR_SET_NAME, name);
	touch(fresh_pages(64, PROT_READ | PROT_WRITE), 64);
	return NULL;
}

/* names COUNT: threads that name themselves and fault. */
static int names_main(int argc, char **argv)
{
	for (long i = 0; i < number(argv[argc - 1]); i++) {
		pthread_t id;

		if (pthread_create(&id, NULL, named_thread, (void *)i) || pthread_join(id, NULL))
			return 1;
	}
	return 0;
}

static void *idle_thread(void *unused)
{
	pause();
	return unused;
}

static void *brief_thread(void *unused)
{
	munmap(memset(fresh_pages(4, PROT_READ | PROT_WRITE), 1, 4 * PAGE), 4 * PAGE);
	return unused;
}

/* churn THREADS: that many idle threads, while the main one starts brief ones without end. */
static int churn_main(int argc, char **argv)
{
	pthread_t id;

	for (long i = 0; i < number(argv[argc - 1]); i++)
		pthread_create(&id, NULL, idle_thread, NULL);
	puts("ready");
	fflush(stdout);
	while (!pthread_create(&id, NULL, brief_thread, NULL))
		pthread_join(id, NULL);
	return 1;
}

static pthread_barrier_t gate;
static long gated_pages = 1000;

static void *gated_thread(void *unused)
{
	char *base = fresh_pages(gated_pages, PROT_READ | PROT_WRITE);

	prctl(PR_SET_NAME, "early");
	printf("range %p %p %d\n", (void *)base, (void *)(base + gated_pages * PAGE), gettid());
	pthread_barrier_wait(&gate);
	pthread_barrier_wait(&gate);
	touch(base, gated_pages);
	return unused;
}

/* gated THREADS [PAGES]: threads that exist before the recording, and fault after a line. */
static int gated_main(int argc, char **argv)
{
	long count = number(argv[1]);
	static pthread_t ids[2000];

	if (argc > 2)
		gated_pages = number(argv[2]);
	pthread_barrier_init(&gate, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&ids[i], NULL, gated_thread, NULL))
			return 1;
	}
	pthread_barrier_wait(&gate);
	puts("ready");
	wait_for_line();
	pthread_barrier_wait(&gate);
	for (long i = 0; i < count; i++)
		pthread_join(ids[i], NULL);
	return names_main(1, (char *[]){ "3" });
}

/* paced SECONDS: 100 faults every 10 ms. Prints the range, and then its progress. */
static int paced_main(int argc, char **argv)
{
	long steps = 100 * number(argv[argc - 1]);
	char *base = fresh_pages(100 * steps, PROT_READ | PROT_WRITE);

	printf("range %p %p\n", (void *)base, (void *)(base + 100 * steps * PAGE));
	for (long i = 0; i < steps; i++) {
		touch(base + 100 * i * PAGE, 100);
		madvise(base + 100 * i * PAGE, 100 * PAGE, MADV_DONTNEED);
		printf("touched %ld\n", 100 * (i + 1));
		fflush(stdout);
		usleep(10000);
	}
	return 0;
}

/* steps PAGES: for each line read, faults on that many fresh pages and prints their range. */
static int steps_main(int argc, char **argv)
{
	long pages = number(argv[argc - 1]);
	char line[64];

	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		char *base = fresh_pages(pages, PROT_READ | PROT_WRITE);

		touch(base, pages);
		printf("range %p %p\n", (void *)base, (void *)(base + pages * PAGE));
	}
	return 0;
}

/* mappings COUNT: that many mappings of one page, each touched once a line is read. */
static int mappings_main(int argc, char **argv)
{
	long count = number(argv[argc - 1]);
	char *base = fresh_pages(count, PROT_READ | PROT_WRITE);
	long sum = 0;

	for (long i = 0; i < count; i += 2)
		mprotect(base + i * PAGE, PAGE, PROT_READ);
	printf("range %p %p\nready\n", (void *)base, (void *)(base + count * PAGE));
	wait_for_line();
	for (long i = 0; i < count; i++)
		sum += ((volatile char *)base)[i * PAGE];
	return sum != 0;
}

/* tour PAGES: faults on that many fresh pages on each CPU in turn. */
static int tour_main(int argc, char **argv)
{
	long pages = number(argv[argc - 1]);
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof(one), &one))
			touch(fresh_pages(pages, PROT_READ | PROT_WRITE), pages);
	}
	return 0;
}

static sigjmp_buf recovery;

static void recover(int signal)
{
	siglongjmp(recovery, signal);
}

/* segv: a fault that never completes, then one on the same address that does. */
static int segv_main(int argc, char **argv)
{
	char *page = fresh_pages(1, PROT_NONE);

	(void)argc;
	(void)argv;
	printf("range %p %p\n", (void *)page, (void *)(page + PAGE));
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = recover }, NULL);
	if (sigsetjmp(recovery, 1))
		mprotect(page, PAGE, PROT_READ | PROT_WRITE);
	touch(page, 1);
	return 0;
}

/* rename NAME: takes any bytes as its name, and faults. */
static int rename_main(int argc, char **argv)
{
	prctl(PR_SET_NAME, argv[argc - 1]);
	touch(fresh_pages(10, PROT_READ | PROT_WRITE), 10);
	return 0;
}

/* Runs a command with io_uring refused, and with EIO for any pwrite() from @bad_offset on. */
static int run_restricted(unsigned int bad_offset, char **command)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, bad_offset, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(steps) / sizeof(*steps), steps };

	if (!*command || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return 1;
	return execvp(*command, command);
}

/* no-uring COMMAND...: runs it as a container would. */
static int no_uring_main(int argc, char **argv)
{
	(void)argc;
	return run_restricted(~0U, argv + 1);
}

/* bad-disk OFFSET COMMAND...: the same, on a disk that fails from there on. */
static int bad_disk_main(int argc, char **argv)
{
	return argc < 3 || run_restricted(number(argv[1]), argv + 2);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} programs[] = {
		{ "faultstorm", faultstorm_main },
		{ "matrix", matrix_main },
		{ "names", names_main },
		{ "gated", gated_main },
		{ "paced", paced_main },
		{ "segv", segv_main },
		{ "tour", tour_main },
		{ "churn", churn_main },
		{ "rename", rename_main },
		{ "steps", steps_main },
		{ "mappings", mappings_main },
		{ "bad-disk", bad_disk_main },
		{ "no-uring", no_uring_main },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(programs) / sizeof(*programs); i++) {
		if (!strcmp(argv[1], programs[i].name))
			return programs[i].run(argc - 1, argv + 1);
	}
	fputs("usage: workload NAME ARGS...\n", stderr);
	return 2;
}
