/* The open perf events that feed one source. */
#pragma once

#include "format/meta.h"

struct counter {
	int fd;
	uint32_t event;
	bool is_leader;
	bool runs_bpf;
	bool reads_group; /* read() gives the counts of its members too */
	uint64_t skipped; /* of its lost samples, those that are booked as dropped */
};

struct counter_list {
	struct counter *items;
	size_t len, cap;
};

/* Enables or disables the events in @which, or all of them if that is NULL. */
void counters_switch(const struct counter_list *list, const struct event_set *which, bool on);

/* Adds the kernel's counts to @entry. Returns the counter's lost samples, or UNKNOWN. */
uint64_t counter_read(const struct counter *c, struct ledger_entry *entry);

/* Closes the events, and leaves the list empty. */
void counters_close(struct counter_list *list);
