/* The descriptors, locked memory and buffers of a recording, worked out before anything opens. */
#pragma once

#include "events/event.h"
#include "record/plan/machine.h"
#include "record/plan/placement.h"
#include "record/plan/routes.h"

#define PRIORITY_DEFAULT (-1)

/* What the user chose. 0 leaves a size to the plan. */
struct resource_options {
	struct thread_spec threads;
	uint64_t ring_bytes;
	uint64_t buffer_budget;
	int priority; /* real-time; 0 for none, or PRIORITY_DEFAULT */
	enum capture_choice capture;
	bool avoids_io_uring; /* whose workers no filter can tell from those of other programs */
};

struct plan_request {
	struct resource_options options;
	const struct machine *machine;
	const struct topology *topology;
	const struct event_list *events;
	const struct cpumask *sampled;
	const struct cpumask *bound; /* of those, where the target is bound to run; NULL for all */
	size_t tasks;		     /* each event is opened for each of them */
	struct routes routes;
};

/* The sizes of one CPU's rings. Those that it does not need are 0. */
struct ring_sizes {
	uint64_t sideband, perf, bpf, dumps;
};

struct plan {
	struct plan_request request; /* it borrows what that points to */
	struct placement readers;
	size_t sampled_cpus, watched_cpus; /* with a sample ring; with a side-band ring */
	int priority;
	uint64_t ring_bytes, sideband_ring_bytes;
	uint64_t wanted_ring_bytes, least_ring_bytes;
	size_t bound_cpus;
	unsigned int unbound_shift; /* by which the rings of the other CPUs are smaller */
	struct ring_sizes needs;    /* 1 for each ring that samples need */
	uint64_t page_bytes, locked_bytes, lock_allowance;
	uint64_t buffer_budget, sink_bytes;
	uint64_t descriptors;
	bool plain_writes; /* io_uring is not wanted, or there are no descriptors to spare for it */
};

/* Returns the number of threads that unwind the stack dumps of @cpus. */
static inline size_t unwinders_needed(size_t cpus)
{
	return (cpus + 7) / 8;
}

/* If even the smallest plan does not fit, the error names the limit that would suffice. */
int plan_make(struct plan *plan, const struct plan_request *request, struct error *err);
void plan_free(struct plan *plan);

/* Plans smaller rings after the kernel has refused these, as it does if others hold memory. */
int plan_shrink(struct plan *plan, struct error *err);

/* Plans again without BPF, which has failed for the reason @why. */
int plan_fall_back(struct plan *plan, const char *why, struct error *err);

/* @is_bound says whether the CPU is among those that the target is bound to. */
struct ring_sizes plan_ring_sizes(const struct plan *plan, bool is_bound);

/* Tells the user where the plan differs from what was asked for. */
void plan_announce(const struct plan *plan, const struct resource_options *options);
