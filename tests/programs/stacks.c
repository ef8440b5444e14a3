/* stacks SCENE [ARGS]: faults on counted pages under call stacks that are known beforehand. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "touch.h"

#define PAGES 40
#define FUNCTION __attribute__((noinline, used))

/* Something after a call keeps the compiler from turning it into a jump. */
#define STAY() __asm__ volatile("")

/* A pause lets the recorder learn, so that later rounds are unwound in the kernel. */
#define PAUSE_US 20000

static char **arguments;

TOUCHER(touch, PAGES)

FUNCTION static void with_alloca(int bytes)
{
	volatile char *room = __builtin_alloca(bytes);

	room[0] = 1;
	touch();
	STAY();
}

FUNCTION static void with_large_frame(void)
{
	volatile char room[5000];

	room[0] = 1;
	with_alloca(room[0] * 100);
	STAY();
}

FUNCTION static void in_system_call(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	if (read(fd, counted_pages(PAGES), PAGES * PAGE) < 0)
		abort();
	close(fd);
}

FUNCTION static void on_signal(int number)
{
	(void)number;
	touch();
	STAY();
}

FUNCTION static void interrupted(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	raise(SIGUSR1);
	STAY();
}

FUNCTION static void *in_thread(void *unused)
{
	with_large_frame();
	STAY();
	return unused;
}

FUNCTION static void in_child(void)
{
	if (!fork()) {
		touch();
		_exit(0);
	}
	wait(NULL);
}

FUNCTION static void recurse(long depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		recurse(depth - 1);
	else
		touch();
	STAY();
}

FUNCTION static void beyond_a_dump(void)
{
	volatile char room[70000];

	room[0] = 0;
	touch();
	room[1] = room[0];
}

FUNCTION static void spin(void)
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) {
		for (int i = 0; i < 1000000; i++)
			STAY();
	}
}

FUNCTION static void scenes(void)
{
	pthread_t thread;

	with_large_frame();
	in_system_call();
	interrupted();
	in_child();
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

/* Each plug-in in turn gets the addresses of the one before. */
FUNCTION static void load_in_turn(void (*work)(void))
{
	for (char **path = arguments + 2; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);
		void (*enter)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(plugin, "enter");

		printf("%p\n", (void *)enter);
		for (int round = 0; round < 2; round++) {
			enter(work);
			usleep(PAUSE_US);
		}
		dlclose(plugin);
	}
}

int main(int argc, char **argv)
{
	arguments = argv;
	if (argc > 2 && !strcmp(argv[1], "recurse"))
		recurse(strtol(argv[2], NULL, 10));
	else if (argc > 2)
		load_in_turn(strcmp(argv[1], "spin") != 0 ? touch : spin);
	/* The test ends this when it has seen enough, which is before the counted pages run out. */
	for (int round = 0; argc == 2 && round < 3000; round++) {
		beyond_a_dump();
		usleep(20000);
	}
	for (int round = 0; argc == 1 && round < 3; round++) {
		scenes();
		usleep(PAUSE_US);
	}
	return 0;
}
