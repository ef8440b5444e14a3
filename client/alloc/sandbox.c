/* These hooks record nothing. They tell the link when the program narrows what it may do. */
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/alloc/call.h"

/* Without privileges, every way of installing a filter starts with PR_SET_NO_NEW_PRIVS. */
EXPORTED int prctl(int option, ...)
{
	unsigned long args[4];
	va_list rest;

	va_start(rest, option);
	for (size_t i = 0; i < 4; i++)
		args[i] = va_arg(rest, unsigned long);
	va_end(rest);
	if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
		link_state.ring.is_sandboxed = true;
	if (((option == PR_SET_SECCOMP && (int)args[0] == SECCOMP_MODE_STRICT) ||
	     (option == PR_SET_TSC && (int)args[0] == PR_TSC_SIGSEGV)) &&
	    link_is_up()) {
		link_note(NOTE_PROBLEM, 0,
			  "a process gave up its right to read the clock (as seccomp's strict mode "
			  "does), so its later allocations were not recorded.");
		link_note(NOTE_DROPPED, 1, NULL);
		link_disconnect();
	}
	/* An allocator may call this while it starts, when looking up a symbol is not safe. */
	if (!prepared)
		return (int)syscall(SYS_prctl, option, args[0], args[1], args[2], args[3]);
	return NEXT(prctl)(option, args[0], args[1], args[2], args[3]);
}

EXPORTED int setns(int fd, int type)
{
	link_state.has_other_pids |= !type || (type & CLONE_NEWPID);
	return NEXT(setns)(fd, type);
}
