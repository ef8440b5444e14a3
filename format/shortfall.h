/*
 * The ways in which an event can lack samples although no ring lost any. Whatever says "none lost"
 * asks here first, so that the recorder and all views agree.
 */
#pragma once

#include "format/meta.h"

/*
 * Sets entry->due_ns for one CPU, from the entry of the side-band event on that CPU. Call it before
 * summing entries over CPUs.
 */
void ledger_entry_set_due(struct ledger_entry *entry, const struct ledger_entry *sideband);

/* The functions below take an event's entries summed over all CPUs. */

/* Returns by how many samples the kernel's count differs from those kept and lost; 0 if unknown. */
uint64_t shortfall_unaccounted(const struct event *e, const struct ledger_entry *sum);

/* Whether the kernel counts the event a second time, with no sample, so that nothing is missing. */
bool shortfall_is_expected(const struct event *e);

/* Whether the event spent part of its time waiting for a counter that another event had. */
bool shortfall_is_multiplexed(const struct event *e, const struct ledger_entry *sum);

/* Returns a sentence or two on what the event lacks, with the remedy, or NULL. The caller frees it.
 */
char *shortfall_explain(const struct event *e, const struct ledger_entry *sum);
