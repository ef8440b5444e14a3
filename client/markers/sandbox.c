/*
 * This library is not preloaded, so it must rebind the calls by which the program narrows what it
 * may do. Under --alloc the definitions that it finds are the hooks', so both links are told.
 */
#include "client/core/sandbox.h"

#include <dlfcn.h>

#include "client/core/link.h"
#include "client/core/rebind.h"

static int (*next_prctl)(int option, ...);
static int (*next_setns)(int fd, int type);

static int hook_prctl(int option, ...)
{
	unsigned long args[PRCTL_ARGS];
	va_list rest;

	va_start(rest, option);
	sandbox_note_prctl(option, rest, args);
	va_end(rest);
	return next_prctl(option, args[0], args[1], args[2], args[3]);
}

static int hook_setns(int fd, int type)
{
	sandbox_note_setns(type);
	return next_setns(fd, type);
}

/* An inherited filter may forbid making code writable, and the link already knows of that one. */
static __attribute__((constructor)) void watch_sandboxing(void)
{
	struct rebinding calls[] = { { .hook = hook_prctl }, { .hook = hook_setns } };

	if (!link_is_up() || link_is_sandboxed())
		return;
	next_prctl = calls[0].function = dlsym(RTLD_DEFAULT, "prctl");
	next_setns = calls[1].function = dlsym(RTLD_DEFAULT, "setns");
	if (next_prctl && next_setns)
		rebind(next_prctl, (struct rebinding *[]){ &calls[0], &calls[1] }, 2);
}
