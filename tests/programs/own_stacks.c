/* Allocates on stacks of its own, each between guard pages, from the first thread and another. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define BYTES (128 << 10)
#define GUARD (64 << 10)

static void *volatile kept;

static char *new_stack(void)
{
	char *memory = mmap(NULL, BYTES + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(memory + GUARD, BYTES, PROT_READ | PROT_WRITE);
	return memory + GUARD;
}

/* Its frame spans pages, so the unwinder must cross them to reach its caller. */
static __attribute__((noinline)) void inner(void)
{
	volatile char large[10000];

	large[0] = 0;
	kept = malloc(777 + large[0]);
	free(kept);
	kept = NULL;
}

static __attribute__((noinline)) void outer(void)
{
	inner();
	kept = NULL;
}

/* The unwind tables of this function know nothing of the switch, and lead into the guard page. */
static __attribute__((noinline)) void switch_by_hand(const char *top)
{
	volatile char frame[256];

	frame[0] = 0;
#ifdef __x86_64__
	__asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
			 :
			 : "r"(top + frame[0]), "r"(outer)
			 : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
			   "memory");
#else
	outer();
	kept = (void *)(top + frame[0]);
#endif
}

static void on_signal(int number)
{
	(void)number;
	outer();
}

static void *use_stacks(void *unused)
{
	ucontext_t back, coroutine;

	switch_by_hand(new_stack() + BYTES);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = new_stack(), .ss_size = BYTES };
	coroutine.uc_link = &back;
	makecontext(&coroutine, outer, 0);
	swapcontext(&back, &coroutine);
	sigaltstack(&(stack_t){ .ss_sp = new_stack(), .ss_size = BYTES }, NULL);
	raise(SIGUSR1);
	return unused;
}

int main(void)
{
	pthread_attr_t attr;
	pthread_t thread;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	use_stacks(NULL);
	pthread_attr_init(&attr);
	for (int round = 0; round < 2; round++) {
		if (pthread_create(&thread, &attr, use_stacks, NULL) || pthread_join(thread, NULL))
			return 2;
		pthread_attr_setstack(&attr, new_stack(), BYTES);
	}
	return 0;
}
