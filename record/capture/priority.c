#include "record/capture/priority.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000
#define BEST_NICE (-20)
#define FLAG_RESET_ON_FORK 1

/* The argument of sched_setattr(2), which the C library declares only in recent versions. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

int priority_raise(int priority)
{
	struct sched_param param = { .sched_priority = priority };
	/* From Linux 6.12 a short slice lets a waking thread run first. Older kernels ignore it. */
	struct scheduling fair = {
		.size = sizeof(fair),
		.policy = SCHED_OTHER,
		.flags = FLAG_RESET_ON_FORK,
		.nice = getpriority(PRIO_PROCESS, 0),
		.runtime = SHORTEST_SLICE_NS,
	};

	if (priority && !sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param))
		return priority;
	syscall(SYS_sched_setattr, 0, &fair, 0);
	return 0;
}

void priority_raise_fair(bool eager)
{
	if (eager)
		setpriority(PRIO_PROCESS, gettid(), BEST_NICE);
	priority_raise(0);
}
