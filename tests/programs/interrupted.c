/* Allocator calls that something interrupts. The argument names the scene. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BYTES (3 * 4096L)

static sigjmp_buf out;
static char *guarded;
static void *volatile kept;

static void jump_out(int number)
{
	siglongjmp(out, number);
}

static void map_and_return(int number)
{
	(void)number;
	kept = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(guarded, 4096, PROT_READ | PROT_WRITE);
}

/* posix_memalign() stores its result last, so it faults inside the hook and holds no lock. */
static void interrupt_a_call(void (*handler)(int))
{
	guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler }, NULL);
	if (!sigsetjmp(out, 1) && posix_memalign((void **)guarded, 64, 64))
		abort();
}

/* The hooks see neither the end of the first mapping nor the start of the second. */
static void replace_a_mapping(void)
{
	char *first = mmap((void *)0x50000000, BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	int id = shmget(IPC_PRIVATE, 4096 + BYTES, 0600);

	*(volatile char *)first = 1;
	syscall(SYS_munmap, first, BYTES);
	shmat(id, first - 4096, 0);
	shmctl(id, IPC_RMID, NULL);
	for (long at = 0; at < BYTES; at += 4096)
		((volatile char *)first)[at] = 1;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "replace"))
		replace_a_mapping();
	else
		interrupt_a_call(argc > 1 && !strcmp(argv[1], "jump") ? jump_out : map_and_return);
	for (int i = 0; i < 100; i++) {
		kept = malloc(777);
		free(kept);
	}
	return 0;
}
