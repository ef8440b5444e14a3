/*
 * Each scene earns one finding. With "fixed" after its name, it follows that finding's remedy.
 * Run "disk" in a folder on a real disk. "hints" and "fragmented" are for the guest.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "touch.h"

#define HUGE_PAGE (512L * PAGE)

__attribute__((noinline)) static void read_pages(volatile char *p, long pages)
{
	for (long i = 0; i < pages; i++)
		(void)p[i * PAGE];
}

__attribute__((noinline)) static void write_pages(volatile char *p, long pages)
{
	for (long i = 0; i < pages; i++)
		p[i * PAGE] = 1;
}

static int read_before_writing(bool fixed)
{
	const long pages = 30000;
	char *p = fresh_pages(pages);

	if (!fixed)
		read_pages(p, pages);
	write_pages(p, pages);
	return 0;
}

/* With @reads_ahead, the kernel may do that in the second half. */
static int read_cold_file(bool fixed, bool reads_ahead)
{
	int fd = open("cold", O_RDONLY);
	long bytes = lseek(fd, 0, SEEK_END);
	char *p;

	if (posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
		return 1;
	p = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | (fixed ? MAP_POPULATE : 0), fd, 0);
	madvise(p, reads_ahead ? bytes / 2 : bytes, MADV_RANDOM);
	read_pages(p, bytes / PAGE);
	return 0;
}

static void *use_stack(void *unused)
{
	char room[1000 * PAGE];

	write_pages(room, sizeof(room) / PAGE);
	return unused;
}

static int start_thread_after_thread(bool fixed)
{
	for (int i = 0; i < 50; i++) {
		pthread_t thread;

		if (fixed)
			use_stack(NULL);
		else if (pthread_create(&thread, NULL, use_stack, NULL) ||
			 pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}

static int remake_a_segment(bool fixed)
{
	const long pages = 2048;
	char *p = NULL;

	for (int i = 0; i < 15; i++) {
		if (p && !fixed)
			munmap(p, pages * PAGE);
		if (!p || !fixed)
			p = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		write_pages(p, pages);
	}
	return 0;
}

/* The children have this program's name, and do nothing. */
static int fill_beside_children(void)
{
	const long pages = 540 * 256L;
	char *p;

	for (int i = 0; i < 3; i++) {
		if (!fork())
			_exit(0);
	}
	p = fresh_pages(pages);
	write_pages(p, pages);
	for (int round = 0; round < 3; round++) {
		madvise(p, pages * PAGE / 3, MADV_DONTNEED);
		write_pages(p, pages / 3);
	}
	return 0;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* Writes its pages for @seconds, or until the kernel has taken them all away nine times. */
static int provoke_hints(long seconds)
{
	const long pages = 4096;
	char *p = fresh_pages(pages);
	struct rusage usage;
	pthread_t other;

	/* The kernel does not balance the local pages of a process with one thread. */
	pthread_create(&other, NULL, idle, NULL);
	do {
		write_pages(p, pages);
		getrusage(RUSAGE_SELF, &usage);
	} while (usage.ru_minflt < 10 * pages && usage.ru_utime.tv_sec < seconds);
	return 0;
}

/*
 * @take_the_rest is a command that leaves no huge page free. Only single pages are freed after it.
 * The program then makes the file "fragmented", and waits for a recording to begin.
 */
static int ask_for_huge_pages(const char *take_the_rest)
{
	const long pages = 64 * 512L, huge_pages = 28;
	char *small = fresh_pages(pages), *huge = fresh_pages((huge_pages + 1) * 512);

	if (mlock(small, pages * PAGE) || munlock(small, pages * PAGE) || system(take_the_rest))
		return 1;
	for (long i = 0; i < pages; i += 2)
		madvise(small + i * PAGE, PAGE, MADV_DONTNEED);
	madvise(huge, (huge_pages + 1) * HUGE_PAGE, MADV_HUGEPAGE);
	close(creat("fragmented", 0600));
	while (access("umrec.data", F_OK))
		usleep(50000);
	for (long i = 1; i <= huge_pages; i++)
		write_pages(huge + i * HUGE_PAGE - 1, 1);
	return 0;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";
	bool fixed = !strcmp(argument, "fixed");

	if (!strcmp(scene, "zero"))
		return read_before_writing(fixed);
	if (!strcmp(scene, "disk"))
		return read_cold_file(fixed, !strcmp(argument, "ahead"));
	if (!strcmp(scene, "threads"))
		return start_thread_after_thread(fixed);
	if (!strcmp(scene, "segments"))
		return remake_a_segment(fixed);
	if (!strcmp(scene, "children"))
		return fill_beside_children();
	if (!strcmp(scene, "hints"))
		return provoke_hints(strtol(argument, NULL, 10));
	return strcmp(scene, "fragmented") ? 2 : ask_for_huge_pages(argument);
}
