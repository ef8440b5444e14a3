/*
 * Takes faults of known cause, each kind from a function of its own, on counted pages. Run it in a
 * folder on a real disk. With "wait", it prints "ready" and reads a line before it forks.
 * "swap" and "numa" are for a machine that is short of memory, or that balances its nodes.
 */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define PAGES 64
#define RACED_PAGES 4096
#define READ_WRITE (PROT_READ | PROT_WRITE)

#define TOUCH(name, access)                                                                        \
	__attribute__((noinline)) static void name(volatile char *p, long pages)                   \
	{                                                                                          \
		for (long i = 0; i < pages; i++)                                                   \
			(access);                                                                  \
	}
#define READS(name) TOUCH(name, (void)p[i * PAGE])
#define WRITES(name) TOUCH(name, p[i * PAGE] = 1)

READS(prepare_read)
WRITES(prepare_write)
WRITES(first_touch)
WRITES(after_release)
WRITES(after_unmap)
WRITES(after_zero_page)
WRITES(after_spawn)
READS(from_disk)
READS(from_cache)
WRITES(private_after_read)
WRITES(private_at_once)
WRITES(shared_after_read)
WRITES(forbidden)
WRITES(parent_first)
WRITES(child_first)
WRITES(child_second)
WRITES(after_child)
WRITES(racing)
WRITES(again)

static sigjmp_buf recovery;
static pthread_barrier_t start;

static char *map_at(char *at, long pages, int prot, int flags, int fd)
{
	char *p = mmap(at, pages * PAGE, prot, flags | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
		       0);

	if (p == MAP_FAILED)
		exit(1);
	madvise(p, pages * PAGE, MADV_NOHUGEPAGE);
	madvise(p, pages * PAGE, MADV_RANDOM);
	return p;
}

static char *map(long pages, int prot, int flags, int fd)
{
	static char *next = (char *)0x50000000;

	next += 32 << 20;
	return map_at(next, pages, prot, flags, fd);
}

static char *anonymous(void)
{
	return map(PAGES, READ_WRITE, MAP_PRIVATE, -1);
}

static void spawn_true(void)
{
	pid_t pid;

	if (posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){ "true", NULL }, environ))
		exit(1);
	waitpid(pid, NULL, 0);
}

static void touch_anonymous(void)
{
	char *p = anonymous();

	first_touch(p, PAGES);
	for (int round = 0; round < 3; round++) {
		madvise(p, PAGES * PAGE, MADV_DONTNEED);
		after_release(p, PAGES);
	}
	munmap(p, PAGES * PAGE);
	after_unmap(map_at(p, PAGES, READ_WRITE, MAP_PRIVATE, -1), PAGES);
	p = anonymous();
	prepare_read(p, PAGES);
	after_zero_page(p, PAGES / 2);
	spawn_true();
	after_spawn(p + PAGES / 2 * PAGE, PAGES / 2);
}

static int uncached_file(void)
{
	static char block[PAGE] = { 1 };
	int fd = open("causes.tmp", O_RDWR | O_CREAT | O_TRUNC, 0600);

	for (int i = 0; i < PAGES; i++) {
		if (write(fd, block, PAGE) != PAGE)
			exit(1);
	}
	fsync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return fd;
}

static void touch_files(void)
{
	int fd = uncached_file();
	char *p;

	from_disk(map(PAGES, PROT_READ, MAP_PRIVATE, fd), PAGES);
	from_cache(map(PAGES, PROT_READ, MAP_PRIVATE, fd), 1);
	p = map(PAGES, READ_WRITE, MAP_PRIVATE, fd);
	prepare_read(p, PAGES);
	private_after_read(p, PAGES);
	munmap(p, PAGES * PAGE);
	private_at_once(map_at(p + (16 << 20), PAGES, READ_WRITE, MAP_PRIVATE, fd), PAGES);
	p = map(PAGES, READ_WRITE, MAP_SHARED, fd);
	prepare_read(p, PAGES);
	shared_after_read(p, PAGES);
	unlink("causes.tmp");
}

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void touch_forbidden(void)
{
	char *p = map(1, PROT_READ, MAP_PRIVATE, -1);

	signal(SIGSEGV, recover);
	if (!sigsetjmp(recovery, 1))
		forbidden(p, 1);
	signal(SIGSEGV, SIG_DFL);
}

/* The parent copies the first quarter, the child the second, and nobody the rest. */
static void touch_after_fork(char *p)
{
	int hold[2];
	char go;

	if (pipe(hold))
		exit(1);
	if (!fork()) {
		close(hold[1]);
		if (read(hold[0], &go, 1))
			_exit(1);
		child_second(p, PAGES / 4);
		child_first(p + PAGES / 4 * PAGE, PAGES / 4);
		_exit(0);
	}
	parent_first(p, PAGES / 4);
	close(hold[1]);
	wait(NULL);
	after_child(p + PAGES / 2 * PAGE, PAGES / 2);
}

static void *race(void *pages)
{
	pthread_barrier_wait(&start);
	racing(pages, RACED_PAGES);
	return NULL;
}

static void touch_in_threads(void)
{
	char *p = map(RACED_PAGES, READ_WRITE, MAP_PRIVATE, -1);
	pthread_t other;

	pthread_barrier_init(&start, NULL, 2);
	pthread_create(&other, NULL, race, p);
	race(p);
	pthread_join(other, NULL);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* Writes its pages until the kernel has taken them all away twice, or a minute has passed. */
static int touch_again(long pages)
{
	char *p = map(pages, READ_WRITE, MAP_PRIVATE, -1);
	pthread_t other;

	/* The kernel does not balance the local pages of a process with one thread. */
	pthread_create(&other, NULL, idle, NULL);
	first_touch(p, pages);
	alarm(60);
	for (long enough = faults_so_far() + 2 * pages; faults_so_far() < enough;)
		again(p, pages);
	return 0;
}

/* Reads each of many files once, all at one address. */
static int touch_many_files(void)
{
	for (int i = 0; i < 10; i++) {
		from_disk(
			map_at((char *)0x60000000, PAGES, PROT_READ, MAP_PRIVATE, uncached_file()),
			PAGES);
		unlink("causes.tmp");
	}
	return 0;
}

/* Touches one page in each of more regions of 2 MiB than the history of pages has room for. */
static int touch_sparsely(void)
{
	for (long i = 0; i < 40000; i++) {
		char *p = map_at((char *)(1L << 40) + (i << 21), 1, READ_WRITE, MAP_PRIVATE, -1);

		first_touch(p, 1);
		munmap(p, PAGE);
	}
	return 0;
}

int main(int argc, char **argv)
{
	char *p = anonymous();

	if (argc > 1 && !strcmp(argv[1], "files"))
		return touch_many_files();
	if (argc > 1 && !strcmp(argv[1], "sparse"))
		return touch_sparsely();
	if (argc > 1 && strcmp(argv[1], "wait") != 0)
		return touch_again(strcmp(argv[1], "swap") ? 1024 : 4096);
	prepare_write(p, PAGES);
	if (argc > 1 && !strcmp(argv[1], "wait")) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	touch_after_fork(p);
	touch_anonymous();
	touch_files();
	touch_forbidden();
	touch_in_threads();
	return 0;
}
