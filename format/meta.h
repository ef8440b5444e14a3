/* What a recording says about itself: its metadata, its ledger, and the recorder's status. */
#pragma once

#include "events/event.h"
#include "events/sideband.h"
#include "format/schema.h"

#define MAX_BUILD_IDS 16384

struct meta_cpu {
	uint32_t cpu, node, reader;
	bool sampled; /* otherwise only its side-band is recorded */
};

/* The build id of a file whose mapping records carry none. */
struct meta_build_id {
	char *path;
	struct build_id id;
};

/* Where kmem:rss_stat keeps its fields, as offsets in the raw data. All 0 if it is not recorded. */
struct resident_fields {
	uint32_t mm_id, is_own, member, size;
};

/* One moment on three clocks. */
struct clock_pair {
	uint64_t time; /* the recording's clock */
	uint64_t monotonic_raw_ns, realtime_ns;
};

/* CHUNK_META: fixed when the recording starts. */
struct meta {
	char *umrec_version, *hostname, *kernel, *machine;
	char *command;	  /* NULL without one */
	char *invocation; /* umrec's own command line */
	char *target;	  /* in words: "all CPUs", "process 12" */
	char *clock;
	struct clock_pair start;
	struct event_list events; /* the side-band event is among them */
	ARRAY(struct meta_cpu) cpus;
	uint32_t sp_register; /* its number plus one; 0 if unknown */
	uint32_t command_pid;
	uint32_t page_bytes;
	bool numa_balancing;
	uint64_t memory_limit_bytes; /* of the target's cgroup; 0 if none is known */
	uint64_t readers, ring_bytes, sideband_ring_bytes, buffer_budget, max_sample_rate;
	bool cpu_wide;
	bool imported; /* from perf.data, which has no counts */
	ARRAY(struct meta_build_id) build_ids;
	char *boot_id;
	bool command_is_target; /* all of it is recorded, so its rusage is comparable */
	bool populated;		/* the bytes that each fault mapped were asked for */
	struct resident_fields resident;
	bool names_objects; /* --alloc, --mem or --cuda: the global variables are stored too */
	uint32_t part;	    /* counts from 1; 0 if the recording is not cut into parts */
	bool has_cuda;
	bool uses_bpf;
	char *capture_reason; /* why BPF or perf rings, as a clause; NULL in older recordings */
};

/* How many samples have a whole stack, a cut one, or no user stack. */
struct stack_counts {
	uint64_t whole, cut, missing;
};

void stack_counts_add(struct stack_counts *sum, const struct stack_counts *part);

/* The totals of one event on one CPU since the start. Any of them may be UNKNOWN. */
struct ledger_entry {
	uint32_t event;
	uint64_t counted;
	uint64_t samples; /* for the side-band event, records */
	uint64_t period;  /* the sum over the samples, where they carry one */
	uint64_t lost;	  /* for want of room in the ring */
	uint64_t dropped; /* by the PMU's driver */
	uint64_t throttle_records, throttled_ns;
	uint64_t enabled_ns, running_ns;
	struct stack_counts stacks; /* of the samples, if the event unwinds */
	uint64_t due_ns; /* not stored: how long it would have run with a counter to itself */
	bool evicted;	 /* a pinned event lost its counter */
};

enum gap_kind {
	GAP_SAMPLES = 0,
	GAP_SIDEBAND = 1,
	GAP_OFFLINE = 2,  /* the CPU was offline, or back and not yet reopened */
	GAP_DISABLED = 3, /* sampling was off on request; this is no loss, and has no CPU */
};

struct gap {
	enum gap_kind kind;
	uint32_t cpu; /* not stored: it is the chunk's stream */
	uint64_t start, end;
	uint64_t lost;
	uint64_t lost_records; /* 0 for the tail, which no LOST record reports */
	uint32_t event;	       /* if only this one was disabled, its index plus one */
};

struct gap_list {
	struct gap *items;
	size_t len, cap;
};

/* Orders of gaps for qsort(): by kind, CPU and end; by start and CPU; and by end. */
int gap_compare(const void *left, const void *right);
int gap_compare_starts(const void *left, const void *right);
int gap_compare_ends(const void *left, const void *right);

/* CHUNK_LEDGER. An entry replaces its CPU's earlier one, or adds to it if that was final. */
struct ledger_chunk {
	ARRAY(struct ledger_entry) entries;
	struct gap_list gaps;
	bool final;
};

struct reader_status {
	char *affinity;
	uint32_t node, buffer_node; /* as observed, plus one; 0 if unknown */
	uint32_t priority;	    /* real-time; 0 for none */
	uint64_t stalled_ns;	    /* with its buffers full, waiting for the output */
};

/* CHUNK_STATUS: the state of the recorder. Each status replaces the one before. */
struct status {
	struct clock_pair now;
	uint64_t watermark; /* records older than this are all in earlier chunks */
	uint64_t recorder_cpu_ns, recorder_rss_bytes;
	bool uses_io_uring;

	bool finished;	 /* the last chunk; only it has the fields below */
	uint64_t chunks; /* before this one */
	bool command_ended;
	uint32_t exit_status; /* as a shell would give it */
	uint64_t rusage_minor, rusage_major;
	uint64_t ring_faults; /* of those, what its rings for allocations and markers took */
	uint64_t max_sample_rate;
	char *unwatched_cpus; /* that came online after the start */
	ARRAY(struct reader_status) readers;
};

extern const struct field meta_schema[], gap_schema[], ledger_chunk_schema[], status_schema[];

/* Returns an array with the layout of each event's records. The caller frees it. */
struct sample_layout *meta_layouts(const struct meta *meta);

/* Adds @part to @sum. A figure that is unknown in either is unknown in the sum. */
void ledger_entry_add(struct ledger_entry *sum, const struct ledger_entry *part);

/* Returns how much each figure has grown from @then to @now. */
struct ledger_entry ledger_entry_since(const struct ledger_entry *now,
				       const struct ledger_entry *then);

/* Computes counted - samples - lost. Returns false unless that is known and ought to be 0. */
bool ledger_unaccounted(const struct event *event, const struct ledger_entry *entry,
			int64_t *unaccounted);

/* Counts a THROTTLE record, or else an UNTHROTTLE. The caller keeps @since, which starts at 0. */
void ledger_throttle(struct ledger_entry *entry, uint64_t *since, uint64_t time, bool throttled);

/* Returns the command's faults by rusage, without those on umrec's rings; or UNKNOWN. */
uint64_t status_command_faults(const struct status *status);

/*
 * Explains why rusage @charged far more faults than @event, one of @events, has @counted; or
 * returns NULL. Free it.
 */
char *ledger_explain_rusage(const struct event_list *events, const struct event *event,
			    uint64_t counted, uint64_t charged);
