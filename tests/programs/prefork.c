/*
 * A pre-fork server in small. It builds a heap and forks workers, and all of them then replace
 * blocks at random and fault on others. The recording is cut between rounds, through ctl and ack.
 *
 * Arguments: blocks, workers, rounds, and the replacements that each process makes in a round. With
 * a fifth, the parent also allocates from 65,536 different call stacks in the second round.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

/* One block in this many has a whole page inside it, which can be made to fault. */
#define LARGE_EVERY 64

static char **blocks;
static long count;

static __attribute__((noinline)) char *at_start(size_t size)
{
	return malloc(size);
}

static __attribute__((noinline)) char *in_even_round(size_t size)
{
	return malloc(size);
}

static __attribute__((noinline)) char *in_odd_round(size_t size)
{
	return malloc(size);
}

static size_t size_of(long index)
{
	return index % LARGE_EVERY ? 24 : 2 * PAGE;
}

static __attribute__((noinline)) void use_blocks(void)
{
	for (int i = 0; i < 50; i++) {
		char *block = blocks[random() % (count / LARGE_EVERY) * LARGE_EVERY];
		char *page = block + (-(uintptr_t)block & (PAGE - 1));

		madvise(page, PAGE, MADV_DONTNEED);
		*(volatile char *)page = 1;
	}
}

static void replace_blocks(long round, long replacements)
{
	while (replacements--) {
		long index = random() % count;

		free(blocks[index]);
		blocks[index] = (round % 2 ? in_odd_round : in_even_round)(size_of(index));
	}
}

static __attribute__((noinline)) void branch_out(int depth)
{
	if (!depth) {
		free(at_start(1));
		return;
	}
	branch_out(depth - 1);
	branch_out(depth - 1);
	branch_out(depth - 1);
	branch_out(depth - 1);
}

static void cut(void)
{
	int commands = open("ctl", O_WRONLY), answers = open("ack", O_RDONLY);
	char answer[5];

	if (write(commands, "snapshot\n", 9) != 9 || read(answers, answer, 5) != 5)
		abort();
	close(commands);
	close(answers);
}

int main(int argc, char **argv)
{
	pthread_barrier_t *barrier =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	long workers, self = 0;

	if (argc < 5)
		return 2;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	count = strtol(argv[1], NULL, 10);
	workers = strtol(argv[2], NULL, 10);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, workers + 1);
	blocks = calloc(count, sizeof(*blocks));
	for (long i = 0; i < count; i++)
		blocks[i] = at_start(size_of(i));
	for (long i = 1; i <= workers && !self; i++)
		self = fork() ? 0 : i;
	srandom(self);
	for (long round = 0; round < strtol(argv[3], NULL, 10); round++) {
		replace_blocks(round, strtol(argv[4], NULL, 10));
		if (argc > 5 && round == 1 && !self)
			branch_out(8);
		if (pthread_barrier_wait(barrier))
			cut();
		pthread_barrier_wait(barrier);
		use_blocks();
	}
	while (!self && wait(NULL) > 0)
		;
	return 0;
}
