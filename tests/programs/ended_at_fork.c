/* A library to preload. The process gets SIGTERM as soon as its fork() has made a child. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t loader;

static void end_loader(void)
{
	if (getpid() == loader)
		kill(loader, SIGTERM);
}

__attribute__((constructor)) static void watch_forks(void)
{
	loader = getpid();
	unsetenv("LD_PRELOAD");
	pthread_atfork(NULL, end_loader, NULL);
}
