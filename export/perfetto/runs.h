/*
 * Draws who ran on each CPU. Perfetto wants an unbroken chain of switches, which no recording has:
 * it may hold one program's switches only, lose some, or be filtered. So whole runs are worked out
 * first, and the chain is made from those, with the idle task wherever nothing is to be shown.
 */
#pragma once

#include "export/perfetto/ftrace.h"
#include "export/perfetto/tracks.h"

/* sched_switch has used these values since Linux 4.14. */
enum task_state {
	TASK_RUNNABLE = 0,
	TASK_SLEEPING = 0x1,
	TASK_DEAD = 0x10,
	TASK_PREEMPTED = 0x100,
};

#define NORMAL_PRIORITY 120

struct runs {
	struct tracks *tracks;
	struct map cpus;
};

void runs_init(struct runs *r, struct tracks *tracks);

/*
 * Call these in time order for each CPU. @id tells whether the task that leaves is the one that
 * arrived. If so, its run is shown with the description that it had on leaving.
 */
void runs_arrive(struct runs *r, uint32_t cpu, uint64_t time, uint32_t id, const struct task *task);
void runs_leave(struct runs *r, uint32_t cpu, uint64_t time, uint32_t id, const struct task *task,
		uint64_t state);

/* Whether the filters take @task. If so it is described, and its name filled in if it is empty. */
bool runs_show_task(struct runs *r, struct task *task, uint64_t time);

/* Ends the runs that are still open, and frees @r. */
void runs_finish(struct runs *r);
