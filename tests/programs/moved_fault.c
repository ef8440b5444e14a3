/*
 * moved_fault CPU OTHER: one fault begins on CPU, sleeps, and ends on OTHER; another ends in a
 * signal and is then repeated. It prints the two addresses, and how long the first was kept
 * waiting.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "touch.h"

#define WAIT_US 20000

static char *slow, *refused;

static void pin(pthread_t thread, const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtol(cpu, NULL, 10), &set);
	pthread_setaffinity_np(thread, sizeof(set), &set);
}

static void *fault(void *cpu)
{
	pin(pthread_self(), cpu);
	*(volatile char *)slow = 1;
	return NULL;
}

static void allow(int number)
{
	(void)number;
	mprotect(refused, PAGE, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler) */
}

int main(int argc, char **argv)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	static char contents[PAGE];
	struct uffd_msg message;
	pthread_t thread;

	slow = counted_pages(1);
	refused = counted_pages(1);
	if (argc != 3 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(fd, UFFDIO_REGISTER,
		  &(struct uffdio_register){ { (unsigned long)slow, PAGE },
					     UFFDIO_REGISTER_MODE_MISSING }))
		return 1;
	pthread_create(&thread, NULL, fault, argv[1]);
	if (read(fd, &message, sizeof(message)) < 0)
		return 1;
	pin(thread, argv[2]);
	usleep(WAIT_US);
	ioctl(fd, UFFDIO_COPY,
	      &(struct uffdio_copy){ (unsigned long)slow, (unsigned long)contents, PAGE });
	pthread_join(thread, NULL);
	signal(SIGSEGV, allow);
	mprotect(refused, PAGE, PROT_NONE);
	*(volatile char *)refused = 1;
	printf("%p %p %d\n", (void *)slow, (void *)refused, WAIT_US * 1000);
	return 0;
}
