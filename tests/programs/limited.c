/* limited STEP...: runs the steps in order. They strain a ring, or the limits that it counts for.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;
static pthread_barrier_t started;

static void churn(long times)
{
	for (long i = 0; i < times; i++) {
		kept = malloc(777);
		free(kept);
	}
}

static void *idle(void *unused)
{
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

static void *churn_forever(void *unused)
{
	churn(1L << 62);
	return unused;
}

static void start_threads(long count, void *(*run)(void *))
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 128 << 10);
	pthread_barrier_init(&started, NULL, run == idle ? count + 1 : 1);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&thread, &attr, run, NULL))
			exit(2);
	}
	pthread_barrier_wait(&started);
}

/* The children go on with the later steps. */
static void start_children(long count, int uses_libc)
{
	int status, failed = 0;

	for (long i = 0; i < count; i++) {
		if (!(uses_libc ? fork() : syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L)))
			return;
	}
	while (wait(&status) > 0)
		failed |= status;
	exit(failed != 0);
}

/* Each child ends while its other thread is, more often than not, in mid-record. */
static void end_in_mid_record(long count)
{
	for (long i = 0; i < count; i++) {
		if (!fork()) {
			start_threads(1, churn_forever);
			while (!kept)
				;
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	char byte;

	for (char **step = argv + 1; step < argv + argc; step++) {
		char *value = strchr(*step, '=');
		long n = value ? strtol(value + 1, NULL, 10) : 1;

		if (!strncmp(*step, "churn=", 6))
			churn(n);
		if (!strncmp(*step, "idle-threads=", 13))
			start_threads(n, idle);
		if (!strncmp(*step, "fork=", 5) || !strncmp(*step, "clone=", 6))
			start_children(n, **step == 'f');
		if (!strncmp(*step, "die=", 4))
			end_in_mid_record(n);
		if (!strncmp(*step, "megabytes=", 10) && !(kept = malloc(n << 20)))
			return 3;
		if (!strcmp(*step, "lock") && mlockall(MCL_CURRENT | MCL_FUTURE))
			return 4;
		if (!strcmp(*step, "wait") &&
		    (write(1, "waiting\n", 8) != 8 || read(0, &byte, 1) < 0))
			return 5;
		if (!strcmp(*step, "exec"))
			execv(*step = argv[0], step);
	}
	return 0;
}
