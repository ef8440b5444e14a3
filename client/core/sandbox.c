#include "client/core/sandbox.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "client/core/link.h"

/* Without privileges, every way of installing a filter starts with PR_SET_NO_NEW_PRIVS. */
void sandbox_note_prctl(int option, va_list rest, unsigned long args[PRCTL_ARGS])
{
	for (size_t i = 0; i < PRCTL_ARGS; i++)
		args[i] = va_arg(rest, unsigned long);
	if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
		link_state.ring.is_sandboxed = true;
	if (((option == PR_SET_SECCOMP && (int)args[0] == SECCOMP_MODE_STRICT) ||
	     (option == PR_SET_TSC && (int)args[0] == PR_TSC_SIGSEGV)) &&
	    link_is_up()) {
		link_note(NOTE_PROBLEM, 0,
			  "a process gave up its right to read the clock (as seccomp's strict mode "
			  "does), so its later allocations and markers were not recorded.");
		link_note(NOTE_DROPPED, 1, NULL);
		link_disconnect();
	}
}

void sandbox_note_setns(int type)
{
	link_state.has_other_pids |= !type || (type & CLONE_NEWPID);
}
