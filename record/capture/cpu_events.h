/*
 * Everything that is open on one CPU: its events, their sources and its part of the ledger.
 * The main thread opens it. From cpu_events_start() on, only its reader touches it.
 */
#pragma once

#include "record/capture/bpf/source.h"
#include "record/capture/perf_source.h"
#include "record/plan/plan.h"
#include "record/plan/refusal.h"
#include "record/target/target.h"

/* What is to be opened on every CPU. It does not change while readers run. */
struct cpu_setup {
	const struct event_list *events; /* the side-band event is the last */
	const struct target *target;
	const struct plan *plan;
	const struct record_clock *clock;
	const struct task_events *tasks;
	const struct sample_layout *dump_layouts;  /* see struct dumps */
	const struct sample_layout *group_layouts; /* see struct group_reads */
	bool delayed; /* samples are enabled some time after the side-band */
};

/* Sources are drained in this order. */
enum {
	SOURCE_SIDEBAND,
	SOURCE_UNWOUND,
	SOURCE_BPF,
	SOURCE_PERF,
	CPU_SOURCES,
};

/* A reader polls a descriptor for each source, and one for the ring of stack dumps. */
#define CPU_POLLED (CPU_SOURCES + 1)

struct cpu_events {
	const struct cpu_setup *setup;
	int number;
	bool preempted_at_once; /* its reader is real-time, and runs on this CPU alone */
	struct perf_source sideband, samples;
	struct bpf_source bpf;
	struct stack_queue unwound;
	struct cpu_source *sources[CPU_SOURCES];
	struct cpu_ledger ledger;
	struct ledger_entry *retired;	   /* the counts of events that have been closed */
	uint64_t offline_since;		   /* 0 while its events are alive */
	uint64_t seen_at, seen_enabled_ns; /* the last sign of life */
};

/* @cpu must not move afterwards. */
void cpu_events_init(struct cpu_events *cpu, const struct cpu_setup *setup, int number);
void cpu_events_fini(struct cpu_events *cpu);

/* Opens the events, disabled, and leaves out threads that have ended. Returns 0 or -1. */
int cpu_events_open(struct cpu_events *cpu, struct refusal *refusal);

/* Opens the events that follow each task to any CPU. Returns 0 or -1. */
int cpu_setup_open_task_events(const struct cpu_setup *setup, struct task_events *tasks,
			       struct refusal *refusal);

/* Maps the rings. Returns 0 or a negative errno. */
int cpu_events_map(struct cpu_events *cpu);

/* Undoes both of the above. The ledger keeps the counts as they were last read. */
void cpu_events_close(struct cpu_events *cpu);

/* Makes the streams. The reader calls it, so that their memory is on the reader's node. */
void cpu_events_start(struct cpu_events *cpu, struct drain *drain, uint64_t now);

/* Enables or disables the events in @which, or the side-band event if that is NULL. */
void cpu_events_switch(struct cpu_events *cpu, const struct event_set *which, bool on);

/* Returns descriptor @index of CPU_POLLED, as cpu_source_ops.fd does. */
int cpu_events_poll_fd(struct cpu_events *cpu, int index, bool hung_up);

/* Returns the share in use of the fullest ring. Any thread may call it while they stay mapped. */
double cpu_events_fill(const struct cpu_events *cpu);

/* These drain every source, or write every part-full chunk. Both return 0 or -ENOBUFS. */
int cpu_events_drain(struct cpu_events *cpu);
int cpu_events_flush(struct cpu_events *cpu);

/* Returns whether no sample has arrived since the last drain. */
bool cpu_events_are_quiet(struct cpu_events *cpu);

/* Brings the kernel's counts into the ledger. @drained says that the sources are empty. */
void cpu_events_read_counts(struct cpu_events *cpu, bool drained);

/* After a drain and a reading of the counts, dates the losses that no record has reported. */
void cpu_events_settle(struct cpu_events *cpu, uint64_t end);

/* After a pause or an offline time, keeps later gaps from starting before @now. */
void cpu_events_resume(struct cpu_events *cpu, uint64_t now);

/*
 * Whole-CPU events die when their CPU goes offline, and stay dead when it comes back. Returns the
 * time at which they died, or 0.
 */
uint64_t cpu_events_check_life(struct cpu_events *cpu, uint64_t now);

/* Returns whether any event that gives samples is opened on this CPU in particular. */
static inline bool cpu_events_are_sampled(const struct cpu_events *cpu)
{
	return cpu->samples.source.counters.len || cpu->bpf.source.counters.len;
}

/* Returns whether any task whose events are open here may still be running. */
static inline bool cpu_events_has_tasks(const struct cpu_events *cpu)
{
	return cpu->sideband.polled < cpu->sideband.source.counters.len;
}
