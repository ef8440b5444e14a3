/* Faults while bp points to a pair of ordinary pointers, as code without frame pointers may. */
#include <fcntl.h>

#include "touch.h"

int main(int argc, char **argv)
{
	char *data = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
	void *pair[2] = { NULL, data + 100 };

#ifdef __x86_64__
	__asm__ volatile("mov %%rbp, %%rbx; mov %0, %%rbp; movb $1, (%1); mov %%rbx, %%rbp"
			 :
			 : "a"(pair), "c"(counted_pages(1))
			 : "rbx", "memory");
#endif
	return pair[1] == NULL;
}
