/*
 * A signal handler or a new-handler may jump out of the allocator. The hook that it leaves then
 * never ends, and would make the thread's later calls pass for the allocator's own.
 */
#include "client/alloc/call.h"

typedef void jump_fn(void *target, int value);

static void abandon_call(void)
{
	if (!inside_hook)
		return;
	if (link_is_up())
		link_note(NOTE_DROPPED, 1, NULL);
	call_end();
}

/* The label keeps the compiler from comparing this with its own idea of the function. */
#define JUMP_HOOK(symbol)                                                                          \
	jump_fn hook_##symbol __asm__(#symbol);                                                    \
	EXPORTED void hook_##symbol(void *target, int value)                                       \
	{                                                                                          \
		HIDDEN(hidden_calls, symbol);                                                      \
                                                                                                   \
		abandon_call();                                                                    \
		((jump_fn *)find_next(&hidden))(target, value);                                    \
	}

JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)
