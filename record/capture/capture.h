/* The readers of a recording and their events. Only the main thread calls these functions. */
#pragma once

#include "record/capture/stacks/unwinders.h"
#include "record/capture/watcher.h"

/* The capture borrows all of these. Opening it may shrink the plan and list the target again. */
struct capture_options {
	const struct event_list *events;
	const struct sample_layout *layouts;
	const struct machine *machine;
	const struct topology *topology;
	const struct record_clock *clock;
	struct target *target;
	struct plan *plan;
	struct sink_options sink; /* the size and the node are filled in for each reader */
	struct code_map *code;	  /* or NULL */
	struct request *request;
	bool discard;
};

struct capture {
	struct capture_options options;
	struct cpu_setup setup;
	struct reader_shared shared;
	struct reader *readers; /* NULL until opened */
	size_t reader_count, started;
	struct watcher watcher;
	struct bpf_events bpf;
	struct task_events tasks;
	struct unwinders unwinders;
	struct sample_layout *dump_layouts, *group_layouts;
	uint64_t epochs;
};

/* Opens every event and ring, with nothing counting yet. Close it even after a failure. */
int capture_open(struct capture *c, const struct capture_options *options, struct error *err);

/* Starts the readers, which switch the events on. */
int capture_start(struct capture *c, struct error *err);

/* When the readers are running, enables the events that belong to no CPU. */
void capture_enable(struct capture *c);

/* Notes a mapping that was read from /proc at @time. Any thread may call it. */
void capture_note_snapshot(struct capture *c, const struct sideband *record, uint64_t time);

/* After the snapshot of /proc, starts to unwind stack dumps. */
int capture_start_unwinding(struct capture *c, struct error *err);

/* Publishes the request, which the caller has changed, and wakes the readers for it. */
void capture_send_request(struct capture *c);

/* Makes the readers look at the request, and at their unfinished writes. */
void capture_wake(const struct capture *c);
bool capture_has_acked(const struct capture *c);

/* Tells the readers to finish. */
void capture_stop(struct capture *c);

/* Waits for the readers to finish, however long the output takes, and frees everything. */
void capture_close(struct capture *c);

/* Returns whether every reader has come at least as far as @state. */
bool capture_reached(const struct capture *c, enum reader_state state);

struct capture_progress {
	uint64_t samples, lost, watermark;
};

struct capture_progress capture_progress(const struct capture *c);

/* The sums over all CPUs. */
struct capture_totals {
	struct ledger_entry *events; /* the caller frees it */
	uint64_t lost_in_gaps, sideband_lost;
	uint64_t sample_gaps, offline_gaps, processes, execs, marker_loads, stalled_ns;
};

/* Call it only when the readers are done. */
struct capture_totals capture_totals(const struct capture *c);
