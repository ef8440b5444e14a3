/* By which way each event's samples reach the reader: a perf ring, or the BPF program's. */
#pragma once

#include "base/message.h"
#include "events/event.h"
#include "record/plan/machine.h"

#define MAX_STACK_SYSCTL "/proc/sys/kernel/perf_event_max_stack"

enum capture_choice {
	CAPTURE_AUTO,
	CAPTURE_BPF,
	CAPTURE_PERF,
};

enum route {
	ROUTE_PERF,
	ROUTE_BPF_BY_CPU,  /* the event is opened on each CPU, as for a perf ring */
	ROUTE_BPF_BY_TASK, /* the event is opened once for each task, and follows it */
};

/* Zeroed, it sends everything through perf rings. */
struct routes {
	enum capture_choice choice;
	bool cpu_wide;
	bool sees_all_threads; /* of each recorded process, wherever they run */

	bool uses_bpf;
	char why[256]; /* a clause that follows "because" */
};

/* Reads the argument of --capture. */
int capture_choice_parse(enum capture_choice *choice, const char *text, struct error *err);

/* Decides on BPF as far as can be told without loading it. Set the first three members first. */
int routes_choose(struct routes *r, const struct event_list *events, const struct machine *m,
		  struct error *err);

/* Gives up BPF for the reason @why. That is an error only if the user asked for BPF. */
int routes_fall_back(struct routes *r, const char *why, struct error *err);

enum route route_of(const struct routes *r, const struct event_list *events, size_t index);
