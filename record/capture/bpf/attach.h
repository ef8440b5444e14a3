/* Opens perf events that run the BPF program in place of writing samples. */
#pragma once

#include "record/capture/bpf/program.h"
#include "record/plan/routes.h"

/* The loaded program, and the events that go through it. It does not change while readers run. */
struct bpf_events {
	struct loaded_bpf loaded;
	const struct event_list *events;
	uint32_t by_slot[BPF_SLOTS]; /* each slot's event */
	uint32_t tags[BPF_SLOTS];
	size_t slots;

	/*
	 * The event whose faults reveal replaced code, or -1 if none can. Unless it gives every
	 * fault itself, a silent event of faults is opened beside it and switched with it.
	 */
	int watcher;
	bool watcher_is_silent;
};

/* Loads the program for the events that @routes sends to it. See bpf_program_load(). */
int bpf_events_load(struct bpf_events *b, const struct event_list *events,
		    const struct routes *routes, const struct cpumask *cpus, uint64_t ring_bytes,
		    struct error *why);

/* Returns the slot of event @index, which must go through the program. */
unsigned int bpf_events_slot(const struct bpf_events *b, size_t index);

/* Turns @attr, which is that of event @index, into one that has the kernel do the least work. */
void bpf_events_trim(const struct bpf_events *b, size_t index, struct perf_event_attr *attr);

/* The same for the silent event, with @attr from the watcher. */
void bpf_events_make_silent(struct perf_event_attr *attr);

/* Returns 0 or a negative errno. */
int bpf_events_attach(const struct bpf_events *b, int fd);
