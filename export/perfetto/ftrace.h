/* Kernel events, in the form that Perfetto makes its CPU tracks and thread states from. */
#pragma once

#include "export/perfetto/trace.h"
#include "read/sample/tracepoints.h"

/* A thread as the scheduler's events name it. A tid of 0 is the idle task. */
struct task {
	uint32_t pid, tid; /* the first is 0 if unknown */
	int32_t priority;
	char comm[16];
};

/* An event on a CPU that is unknown, or beyond Perfetto's limit, is left out. */
void ftrace_put_switch(struct trace *t, uint32_t cpu, uint64_t time, const struct task *prev,
		       uint64_t state, const struct task *next);

/* These write an event that happened at @item's time and CPU, in thread @tid. */
void ftrace_put_waking(struct trace *t, const struct item *item, uint32_t tid,
		       const struct task *woken, uint64_t target_cpu);
void ftrace_put_frequency(struct trace *t, const struct item *item, uint64_t cpu, uint64_t khz);
void ftrace_put_generic(struct trace *t, const struct item *item, uint32_t tid,
			const struct tracepoints *decoded);
