/*
 * One thread stays in a fault, on a page of userfaultfd's, while another makes COUNT quick ones.
 * Prints the slow page's address.
 */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096L

static void *touch(void *page)
{
	(void)*(volatile char *)page;
	return NULL;
}

static char *map_pages(long count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	return pages;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	char *slow = map_pages(1), *quick = map_pages(count);
	struct uffdio_range range = { (unsigned long)slow, PAGE };
	struct uffd_msg message;
	pthread_t thread;

	if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	    ioctl(fd, UFFDIO_REGISTER,
		  &(struct uffdio_register){ range, UFFDIO_REGISTER_MODE_MISSING }) ||
	    pthread_create(&thread, NULL, touch, slow) || read(fd, &message, sizeof(message)) < 0) {
		perror("userfaultfd");
		return 1;
	}
	for (long i = 0; i < count; i++)
		touch(quick + i * PAGE);
	ioctl(fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ range });
	pthread_join(thread, NULL);
	printf("%p\n", (void *)slow);
	return 0;
}
