/*
 * Faults from 2,048 different instructions: `many_addresses forks N` in each of N children, and
 * `many_addresses maps N` once, with its own code mapped N times more.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define PAGES 2048

#define READ_1(i) (void)pages[(i)*PAGE];
#define READ_4(i) READ_1(i) READ_1((i) + 1) READ_1((i) + 2) READ_1((i) + 3)
#define READ_16(i) READ_4(i) READ_4((i) + 4) READ_4((i) + 8) READ_4((i) + 12)
#define READ_64(i) READ_16(i) READ_16((i) + 16) READ_16((i) + 32) READ_16((i) + 48)
#define READ_256(i) READ_64(i) READ_64((i) + 64) READ_64((i) + 128) READ_64((i) + 192)
#define READ_1024(i) READ_256(i) READ_256((i) + 256) READ_256((i) + 512) READ_256((i) + 768)

/* NOLINTNEXTLINE(readability-function-size): it needs an instruction for each page */
static __attribute__((noinline)) void read_pages(void)
{
	volatile char *pages =
		mmap(NULL, PAGES * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((char *)pages, PAGES * PAGE, MADV_NOHUGEPAGE);
	READ_1024(0)
	READ_1024(1024)
}

extern char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

int main(int argc, char **argv)
{
	int self = open("/proc/self/exe", O_RDONLY);

	if (argc != 3)
		return 2;
	for (long left = strtol(argv[2], NULL, 10); left; left--) {
		if (!strcmp(argv[1], "maps")) {
			(void)!mmap(__executable_start, etext - __executable_start,
				    PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, self, 0);
		} else if (!fork()) {
			read_pages();
			_exit(0);
		}
		wait(NULL);
	}
	read_pages();
	return 0;
}
