/*
 * A server that keeps replacing its mappings, and forks a child for each request. An orphan from
 * its first moments outlives all that, and then touches what it inherited.
 */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "umrec.h"

#define PAGE 4096
#define ROUNDS 160

static char table[8 * PAGE];
static char *volatile block;

static __attribute__((noinline)) void late_touch(volatile char *page)
{
	*page = 1;
}

static void leave_orphan(const int done[2])
{
	if (fork())
		return;
	block = malloc(64 * PAGE);
	if (fork())
		_exit(0);
	close(done[1]);
	if (read(done[0], &(char){ 0 }, 1))
		_exit(1);
	late_touch(block + 8 * PAGE);
	late_touch(table + 4 * PAGE);
	_exit(0);
}

static void serve(int round)
{
	for (int i = 0; i < 100; i++)
		munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
	if (!fork()) {
		UMREC_SCOPE("request");

		table[round % 8 * PAGE] = 1;
		_exit(0);
	}
	wait(NULL);
	usleep(50000);
}

int main(void)
{
	int done[2], gone[2];

	if (pipe(done) || pipe(gone))
		return 1;
	leave_orphan(done);
	for (int round = 0; round < ROUNDS; round++)
		serve(round);
	close(done[1]);
	close(gone[1]);
	return (int)read(gone[0], &(char){ 0 }, 1);
}
