/*
 * One client reader's books: it checks records, encodes them, and keeps each client's account.
 * Everything that it is given is untrusted.
 */
#pragma once

#include "base/file.h"
#include "format/client_ledger.h"
#include "format/codec/client_codec.h"
#include "record/names/hit_set.h"
#include "record/plan/clock.h"
#include "writer/sink.h"

/* What the summary says of the clients. */
struct client_totals {
	struct client_total sources[SOURCE_COUNT];
	uint64_t hooked_programs, ring_bytes;
	uint32_t types;
	struct names problems; /* distinct ones */
};

struct account {
	struct client_account stored;
	bool changed, closed, flushed, was_buffering;
};

/* Set the members up to @hits, call desk_open(), and use it from one thread. */
struct accounts {
	const struct record_clock *clock;
	uint64_t earliest; /* the start of the recording */
	uint32_t index;
	struct sink *sink;
	struct hit_set hits; /* with a limit of 0 if no names are to be stored */

	struct client_encoder *encoder;
	uint64_t now; /* as of desk_tick() */
	ARRAY(struct account *) accounts;
	uint32_t opened, ledger_sequence;
	struct client_totals totals; /* of the accounts that have been closed and written */
};

void accounts_open(struct accounts *d);
void accounts_close(struct accounts *d);

static inline void accounts_tick(struct accounts *d)
{
	d->now = record_clock_now(d->clock);
}

/* The desk frees it, at the first checkpoint after it is closed. */
struct account *accounts_add(struct accounts *d, enum client_source source, uint32_t pid);

/* Its time is on the recording's clock. This waits for as long as the output is full. */
void accounts_take(struct accounts *d, struct account *a, const struct client_record *r);

void accounts_note_gap(struct accounts *d, struct account *a, uint64_t lost, uint64_t first,
		       uint64_t last);
void accounts_note_problem(struct account *a, uint64_t code, const char *text);

/* Writes the part-full chunk, and the accounts that have changed. */
void accounts_checkpoint(struct accounts *d);

/* Settles every account in the present output. The open ones start afresh in @output. */
void accounts_redirect(struct accounts *d, struct output *output);

void client_totals_add(struct client_totals *sum, const struct client_totals *part);
