/*
 * The hook on pthread_create() records each thread's stack. The new thread neither allocates nor
 * makes a system call for that: its first malloc() or free() would reserve an arena of 64 MiB.
 */
#include <pthread.h>
#include <unistd.h>

#include "client/alloc/call.h"
#include "client/core/rebind.h"

/* So many threads can be waiting for their first turn. Any more run without a known stack. */
#define LAUNCHES 1024

static struct launch {
	void *(*_Atomic run)(void *); /* It is NULL in a free slot. */
	void *argument;
	uintptr_t low, size; /* The C library chooses the place if @low is 0. */
} launches[LAUNCHES];

/* A sanitizer in the executable starts threads through this hook, and sets them up only later. */
static bool runs_before_setup;

static __attribute__((constructor)) void look_for_wrapper(void)
{
	runs_before_setup = program_defines("pthread_create");
}

/* The C library puts a thread's descriptor in the last page of the memory for its stack. */
static __attribute__((noinline)) void note_stack(uintptr_t low, uintptr_t size)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0), self = (uintptr_t)pthread_self();
	uintptr_t high = ((self - here < size ? self : here) | (getpagesize() - 1)) + 1;
	struct call c = call_enter(!runs_before_setup);

	low = low ? low : high - size;
	unwind_thread_stack = (struct stack_bounds){ low, low + size };
	call_finish(&c, &CALLER(), CALL_STACK, (void *)low, size);
}

static void *start_thread(void *slot)
{
	struct launch *l = slot;
	void *(*run)(void *) = l->run, *argument = l->argument;
	uintptr_t low = l->low, size = l->size;

	l->run = NULL;
	note_stack(low, size);
	return run(argument);
}

static void describe_stack(struct launch *l, const pthread_attr_t *attr)
{
	pthread_attr_t defaults;
	size_t size = 0;
	void *low = NULL;

	if (!attr) {
		pthread_attr_init(&defaults);
		attr = &defaults;
	}
	/* Without an address, musl fails and glibc gives a range that ends at 0. */
	if (pthread_attr_getstack(attr, &low, &size) || !((uintptr_t)low + size))
		low = NULL;
	pthread_attr_getstacksize(attr, &size);
	l->low = (uintptr_t)low;
	l->size = low ? size : size & -(size_t)getpagesize();
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
			    void *argument)
{
	__typeof__(&pthread_create) next = NEXT(pthread_create);
	bool is_recorded = hooks_are_ready() && link_is_up();

	for (struct launch *l = launches; is_recorded && l < launches + LAUNCHES; l++) {
		void *(*none)(void *) = NULL;
		int rc;

		if (l->run || !atomic_compare_exchange_strong(&l->run, &none, run))
			continue;
		l->argument = argument;
		describe_stack(l, attr);
		rc = next(thread, attr, start_thread, l);
		if (rc)
			l->run = NULL;
		return rc;
	}
	return next(thread, attr, run, argument);
}
