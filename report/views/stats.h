/* `umrec stats`: can this recording be trusted, and what did it cost? */
#pragma once

#include "base/json.h"
#include "base/table.h"
#include "read/ledger/ledger_set.h"

#define STATS_SCHEMA_VERSION 1

struct stats_options {
	bool all_gaps, all_cpus, all_files; /* otherwise only the worst few are listed */
};

void stats_print_text(FILE *out, const struct ledger *l, const struct stats_options *options);

/* Writes the members of the object; the caller opens and closes it. */
void stats_print_json(struct json *j, const struct ledger *l);

/* These two do the same for several files. */
void stats_set_print_text(FILE *out, const struct ledger_set *set,
			  const struct stats_options *options);
void stats_set_print_json(struct json *j, const struct ledger_set *set);

/*
 * The functions below are shared by the views of one file and of several. An @offset is the time
 * from the start of the set to that of @r. @one is the ledger if the totals are of a single file,
 * or NULL.
 */
void stats_put_totals(struct json *j, const struct ledger_sum *s, const struct ledger *one);
void stats_put_gap(struct json *j, const struct recording *r, const struct gap *gap,
		   uint64_t offset);
void stats_put_entry(struct json *j, const struct event *e, const struct ledger_entry *entry);
void stats_add_event(struct table *t, const struct ledger_event *e);
void stats_add_kept_and_lost(struct table *t, uint64_t kept, uint64_t lost);
void stats_print_shortfalls(FILE *out, const struct ledger_event *events, size_t count);
void stats_print_clients(FILE *out, const struct recording *r);
void stats_put_clients(struct json *j, const struct recording *r, uint64_t offset);

/* Prints how many stacks are whole, if any file was recorded with --stacks. */
void stats_print_stacks(FILE *out, const struct ledger_sum *sum);
