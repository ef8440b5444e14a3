/* Faults a known number of times on each kind of object. The first page of a block is left out. */
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <stdexcept>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#include "touch.h"

/* NOLINTBEGIN(clang-analyzer-*): blocks are never freed, so that their addresses stay their own */
#define SITE extern "C" __attribute__((noinline)) char *
#define KEEP(block) keep((char *)(block))

alignas(PAGE) char zeroed_global[50 * PAGE];

/* Stands between an allocation and the return, so that the call is no jump. */
static inline char *keep(char *block)
{
	__asm__ volatile("" : "+r"(block));
	return block;
}

extern "C" __attribute__((noinline)) void touch_pages(char *block, long count)
{
	for (long i = 1; i <= count; i++)
		((volatile char *)block)[i * PAGE] = 1;
}

SITE xmalloc(size_t size)
{
	return KEEP(malloc(size));
}

SITE pool_grab(size_t size)
{
	return KEEP(malloc(size));
}

SITE by_malloc()
{
	return KEEP(xmalloc(200 * PAGE));
}

SITE by_reuse()
{
	return KEEP(malloc(200 * PAGE));
}

SITE by_calloc()
{
	return KEEP(calloc(200, PAGE));
}

SITE by_realloc()
{
	return KEEP(realloc(malloc(8), 200 * PAGE));
}

SITE by_aligned()
{
	void *block = NULL;

	return posix_memalign(&block, 4 * PAGE, 200 * PAGE) ? NULL : KEEP(block);
}

SITE by_new()
{
	return KEEP(new char[200 * PAGE]);
}

SITE by_vector()
{
	auto *bytes = new std::vector<char>;

	bytes->reserve(200 * PAGE);
	return KEEP(bytes->data());
}

SITE by_pool()
{
	return KEEP(pool_grab(200 * PAGE));
}

SITE by_mmap()
{
	return KEEP(
		mmap(NULL, 200 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE by_mremap(char *old)
{
	return KEEP(mremap(old, 200 * PAGE, 2000 * PAGE, MREMAP_MAYMOVE));
}

SITE by_sbrk()
{
	return KEEP(sbrk(200 * PAGE));
}

SITE in_thread()
{
	return KEEP(malloc(200 * PAGE));
}

SITE before_fork()
{
	return KEEP(malloc(200 * PAGE));
}

SITE after_exec()
{
	return KEEP(malloc(200 * PAGE));
}

static void *work(void *)
{
	touch_pages(in_thread(), 10);
	touch_pages((char *)__builtin_frame_address(0) - 100 * PAGE, 8);
	return NULL;
}

static void use_threads()
{
	pthread_t threads[4];

	for (pthread_t &thread : threads)
		pthread_create(&thread, NULL, work, NULL);
	for (pthread_t thread : threads)
		pthread_join(thread, NULL);
}

static bool survives_bad_alloc()
{
	try {
		KEEP(new char[(size_t)KEEP(1L << 60)]);
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	char *block;
	int status;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	mallopt(M_MMAP_THRESHOLD, 16 * PAGE);
	if (argc > 1) {
		touch_pages(after_exec(), 113);
		return 0;
	}
	if (!survives_bad_alloc())
		return 1;
	touch_pages(block = by_malloc(), 101);
	madvise((void *)((size_t)(block + PAGE) & -PAGE), 150 * PAGE, MADV_DONTNEED);
	free(block);
	touch_pages(by_reuse(), 102);
	touch_pages(by_calloc(), 103);
	touch_pages(by_realloc(), 104);
	touch_pages(by_aligned(), 105);
	touch_pages(by_new(), 106);
	touch_pages(by_vector(), 107);
	touch_pages(by_pool(), 108);
	touch_pages(block = by_mmap(), 109);
	touch_pages(by_mremap(block) + 500 * PAGE, 110);
	touch_pages(by_sbrk(), 111);
	touch_pages(zeroed_global, 40);
	use_threads();
	block = before_fork();
	if (!fork()) {
		touch_pages(block, 112);
		execl(argv[0], argv[0], "again", NULL);
		_exit(1);
	}
	return wait(&status) < 0 || status;
}
/* NOLINTEND(clang-analyzer-*) */
