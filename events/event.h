/* A perf event with its attributes, and the list of a recording's events. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/cpumask.h"

#define MAX_EVENTS 1024

/* PERF_FORMAT_LOST, which the headers of kernels before 6.0 lack. */
#define READ_FORMAT_LOST (1U << 4)

/* These numbers are stored in recordings. */
enum event_role {
	ROLE_SAMPLES = 0,
	ROLE_COMPLETION = 1, /* only tells how the page-faults sample before it ended */
	ROLE_SIDEBAND = 2,   /* carries names and mappings, in a ring of its own */
	ROLE_RESIDENT = 3,   /* a tracepoint that only tells what a fault did, for --populated */
	ROLE_HELPER = 4,     /* only leads a group that needs it; any samples mean nothing */
	ROLE_SCHEDULING = 5, /* a tracepoint of --sched; reports skip it unless asked */
	ROLE_SWITCHES = 6,   /* gives SWITCH records and no samples; the kernel keeps no count */
};

enum call_graph_mode {
	CALL_GRAPH_UNSET,
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_UNWIND, /* --stacks */
	CALL_GRAPH_LBR,
};

struct call_graph {
	enum call_graph_mode mode;
	uint32_t stack_bytes; /* dwarf */
	uint16_t max_frames;  /* of the chain that the kernel walks; 0 for its limit */
};

struct event {
	char *name;
	struct perf_event_attr attr;
	enum event_role role;
	bool memory_only; /* only its samples of loads and stores are wanted */
	bool unwinds;	  /* its call chains were unwound while recording; see chain.h */
	char *format;	  /* of a tracepoint, as tracefs gives it; or NULL */
	char *filter;	  /* of a tracepoint: only what matches is counted and sampled; or NULL */

	/* The members below say how to open the event. Recordings do not store them. */
	size_t leader;	      /* index of its group's leader; its own if it has none */
	struct cpumask *cpus; /* where its PMU exists; NULL for everywhere */
	struct call_graph call_graph;
	bool is_grouped;
	bool modes_given;    /* u, k or h was asked for */
	bool max_precise;    /* P */
	bool reads_group;    /* S: it leads a group, and its samples stand for the members too */
	bool is_follower;    /* a member of such a group, which only counts */
	bool branches_given; /* it has a branch_type= */
	bool is_ibs;	     /* --mem's event on AMD */
};

struct event_list {
	struct event *items;
	size_t len, cap;
};

/* Appends an event that is in no group. The pointer is valid until the next append. */
struct event *event_list_add(struct event_list *list, const char *name, uint32_t type,
			     uint64_t config);
void event_list_free(struct event_list *list);

static inline bool event_is_software(const struct event *e, uint64_t config)
{
	return e->attr.type == PERF_TYPE_SOFTWARE && e->attr.config == config;
}

/* Returns whether a PMU counts @e. The kernel itself counts the others, one occurrence at a time.
 */
static inline bool event_is_hardware(const struct event *e)
{
	return e->attr.type != PERF_TYPE_SOFTWARE && e->attr.type != PERF_TYPE_TRACEPOINT &&
	       e->attr.type != PERF_TYPE_BREAKPOINT;
}

static inline bool event_runs_on(const struct event *e, int cpu)
{
	return !e->cpus || cpumask_has(e->cpus, cpu);
}

/* Returns whether the samples of @e are its leader's, and only their periods its own (:S). */
static inline bool event_borrows_samples(const struct event *e)
{
	return !e->attr.sample_period && (e->attr.sample_type & PERF_SAMPLE_PERIOD);
}

/* Returns whether the samples of @e are faults: page-faults, minor-faults or major-faults. */
bool event_is_fault(const struct event *e);

/* Returns whether each occurrence of @e gives a sample, so that counted = samples + lost. */
bool event_is_exact(const struct event *e);

/* Returns whether, without BPF, the event's stack dumps come from a second event beside it. */
static inline bool event_dumps_apart(const struct event *e)
{
	return e->unwinds && !e->is_grouped && event_is_fault(e) && event_is_exact(e);
}

/* Returns whether any event's stacks are unwound while recording. */
bool event_list_unwinds(const struct event_list *list);

/* Returns whether the list's call chains are stored in a tree, which excludes stack dumps. */
bool event_list_has_stack_tree(const struct event_list *list);

/* A subset of the events in a list, with one bit for each index. */
struct event_set {
	uint64_t bits[MAX_EVENTS / 64];
};

static inline bool event_set_has(const struct event_set *set, size_t event)
{
	return set->bits[event / 64] >> event % 64 & 1;
}

static inline void event_set_put(struct event_set *set, size_t event, bool member)
{
	set->bits[event / 64] &= ~(1ULL << event % 64);
	set->bits[event / 64] |= (uint64_t)member << event % 64;
}

static inline bool event_set_is_empty(const struct event_set *set)
{
	return !memcmp(set, &(struct event_set){ 0 }, sizeof(*set));
}
