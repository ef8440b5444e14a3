/* lives SCENARIO ARGS...: the ways in which one address, or one pid, comes to mean two things. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "touch.h"

TOUCHER(before_exec, 110)
TOUCHER(after_main, 120)

static int remap(char **libraries)
{
	for (; *libraries; libraries++) {
		void *library = dlopen(*libraries, RTLD_NOW);
		int (*run)(int, char **) =
			library ? (int (*)(int, char **))dlsym(library, "main") : NULL;

		if (!run)
			return 1;
		printf("%p\n", (void *)run);
		run(1, libraries);
		dlclose(library);
	}
	return 0;
}

/* With @reuse, every child gets the pid of the first. */
static int fork_and_exec(char **programs, int reuse)
{
	for (int pid = 0; *programs; programs++) {
		struct clone_args args = { .exit_signal = SIGCHLD };

		args.set_tid_size = reuse && pid;
		args.set_tid = args.set_tid_size ? (uintptr_t)&pid : 0;
		pid = syscall(SYS_clone3, &args, sizeof(args));
		if (!pid) {
			before_exec();
			_exit(execl(*programs, *programs, NULL));
		}
		if (pid < 0 || waitpid(pid, NULL, 0) < 0)
			return 1;
	}
	return 0;
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	after_main();
	return NULL;
}

static int jit(void)
{
	/* x86-64: movb $1, (%rdi); ret */
	static const unsigned char store[] = { 0xc6, 0x07, 0x01, 0xc3 };
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *pages = counted_pages(130), path[32];
	FILE *map;

	memcpy(code, store, sizeof(store));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "we");
	if (!map)
		return 1;
	fprintf(map, "%lx 4 LazyCompile:hot loop\r\n", (unsigned long)code);
	fclose(map);
	puts(path);
	for (long i = 0; i < 130; i++)
		((void (*)(char *))code)(pages + i * PAGE);
	/* It lingers until it gets a byte or its input ends. */
	return read(STDIN_FILENO, &(char){ 0 }, 1) < 0;
}

/* The vDSO and the kernel each write to fresh pages on our behalf. */
static int helpers(void)
{
	char *pages = fresh_pages(200);

	for (long i = 0; i < 100; i++) {
		time((time_t *)(pages + i * PAGE));
		if (!getcwd(pages + (100 + i) * PAGE, PAGE))
			return 1;
	}
	return 0;
}

/* Anonymous memory takes the place of a file, which the kernel does not report. */
static int move(const char *path)
{
	char *place = mmap(NULL, 100 * PAGE, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);

	if (mremap(fresh_pages(100), 100 * PAGE, 100 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		   place) != place)
		return 1;
	printf("%p\n", (void *)place);
	for (long i = 0; i < 100; i++)
		place[i * PAGE] = 1;
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t id;

	if (argc < 2)
		return 2;
	if (!strcmp(argv[1], "move"))
		return move(argv[0]);
	if (!strcmp(argv[1], "remap"))
		return remap(argv + 2);
	if (!strcmp(argv[1], "exec") || !strcmp(argv[1], "reuse"))
		return fork_and_exec(argv + 2, argv[1][0] == 'r');
	if (!strcmp(argv[1], "orphan") &&
	    !pthread_create(&id, NULL, outlive, (void *)pthread_self()))
		pthread_exit(NULL);
	return strcmp(argv[1], "jit") ? helpers() : jit();
}
