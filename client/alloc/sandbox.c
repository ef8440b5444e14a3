/* These hooks record nothing. They tell the link when the program narrows what it may do. */
#include "client/core/sandbox.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/alloc/call.h"

EXPORTED int prctl(int option, ...)
{
	unsigned long args[PRCTL_ARGS];
	va_list rest;

	va_start(rest, option);
	sandbox_note_prctl(option, rest, args);
	va_end(rest);
	/* An allocator may call this while it starts, when looking up a symbol is not safe. */
	if (!prepared)
		return (int)syscall(SYS_prctl, option, args[0], args[1], args[2], args[3]);
	return NEXT(prctl)(option, args[0], args[1], args[2], args[3]);
}

EXPORTED int setns(int fd, int type)
{
	sandbox_note_setns(type);
	return NEXT(setns)(fd, type);
}
