/* What hooks can easily break: dlerror(), plug-ins, vfork(), and with -DALLOCATOR a malloc(). */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <umrec.h>
#include <unistd.h>

#include "touch.h"

#ifdef ALLOCATOR
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	void *block;

	pthread_mutex_lock(&lock);
	umrec_instant("malloc");
	block = __libc_malloc(size);
	umrec_alloc(block, size, "block");
	pthread_mutex_unlock(&lock);
	return block;
}
#endif

static __attribute__((noinline)) char *after_vfork(void)
{
	return malloc(200 * PAGE);
}

static __attribute__((noinline)) void touch_pages(volatile char *block)
{
	for (long i = 1; i <= 100; i++)
		block[i * PAGE] = 1;
}

static void run_child(void)
{
	char *block;

	/* NOLINTBEGIN(clang-analyzer-*): programs do this, whatever the standard says */
	if (!vfork()) {
		free(malloc(1));
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	block = after_vfork();
	touch_pages(block);
	free(block);
	_exit(0);
}

int main(int argc, char **argv)
{
	int status;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (dlopen("/no/such/file.so", RTLD_NOW))
		return 1;
	umrec_instant("first");
	free(aligned_alloc(64, 64));
	if (!dlerror())
		return 2;
	for (int i = 1; i < argc; i++)
		((void (*)(void))dlsym(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL), "work"))();
	if (!fork())
		run_child();
	return wait(&status) < 0 || status;
}
