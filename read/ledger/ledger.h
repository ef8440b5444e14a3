/* A recording's ledger, summed: what was counted, kept and lost, by event and by CPU. */
#pragma once

#include "base/file.h"
#include "read/file/recording.h"

struct ledger_event {
	const struct event *event;
	struct ledger_entry sum; /* samples are the readable ones; counted is UNKNOWN until final */
	uint64_t checkpointed;	 /* counted as of the last checkpoints */
};

struct ledger_cpu {
	const struct meta_cpu *cpu;
	uint64_t samples, lost, lossy_ns, throttled_ns;
	struct ledger_entry *events; /* as in ledger_event.sum */
};

struct ledger {
	const struct recording *r;
	ARRAY(struct ledger_event) events; /* in the recording's order, side-band included */
	ARRAY(struct ledger_cpu) cpus;	   /* the sampled ones */
	struct gap_list gaps;		   /* of samples, by their start */
	uint64_t elapsed_ns;
	uint64_t samples, lost_samples, lost_records, sideband_lost;
	uint64_t throttle_records, throttled_ns;
	uint64_t unaccounted; /* samples that were counted, and are neither kept nor lost */
	bool is_multiplexed;  /* some event was without a counter for a time */
	uint64_t lossy_ns, mean_lossy_ns; /* or UNKNOWN */
	uint64_t disabled_ns;		  /* with any event off on request */
	uint64_t rusage_faults;		  /* or UNKNOWN */
};

void ledger_make(struct ledger *l, const struct recording *r);
void ledger_free(struct ledger *l);

/* Adds a note for each event that was multiplexed or has unaccounted samples. False if none was. */
bool ledger_note_shortfalls(const struct ledger *l, struct names *notes);

/* Returns the samples that never reached the ring, or UNKNOWN if the kernel does not say. */
uint64_t entry_lost(const struct ledger_entry *entry);

/* Returns the event that counts every page fault, or NULL. */
const struct ledger_event *ledger_faults(const struct ledger *l);
