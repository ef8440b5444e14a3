/*
 * Each client reader has one set of accounts. It checks and encodes the records, which are all
 * untrusted, and counts what each client sent and lost.
 */
#pragma once

#include "base/file.h"
#include "format/client_ledger.h"
#include "format/codec/client_codec.h"
#include "record/names/hit_set.h"
#include "record/plan/clock.h"
#include "writer/sink.h"

#define SECCOMP_REMEDY                                                                             \
	"If it runs well alone, a seccomp filter met a system call of umrec's hooks or markers. "  \
	"Let the filter allow the calls that the manual lists under seccomp, or record `env -u "   \
	"UMREC_CLIENT "                                                                            \
	"COMMAND`, which makes none."

/* The closing summary is made from these totals. */
struct client_totals {
	struct client_total sources[SOURCE_COUNT];
	uint64_t programs[SOURCE_COUNT]; /* In so many, that library reached the recorder. */
	uint64_t ring_bytes;
	uint32_t types;
	bool injects_cuda;
	struct names problems; /* No two of them are the same. */
};

struct account {
	struct client_account stored;
	bool changed, closed, flushed, was_buffering;
};

/* Set the members up to @hits, call accounts_open(), and use it from one thread. */
struct accounts {
	const struct record_clock *clock;
	uint64_t earliest; /* The recording starts at this time. */
	uint32_t index;
	struct sink *sink;
	struct hit_set hits; /* Its queue is NULL if no names are to be stored. */

	struct client_encoder *encoder;
	uint64_t now; /* accounts_tick() sets it. */
	ARRAY(struct account *) accounts;
	uint32_t opened, ledger_sequence;
	struct client_totals totals; /* These cover the accounts that are closed and written. */
};

void accounts_open(struct accounts *all);
void accounts_close(struct accounts *all);

static inline void accounts_tick(struct accounts *all)
{
	all->now = record_clock_now(all->clock);
}

/* The new account is freed at the first checkpoint after its member @closed is set. */
struct account *accounts_add(struct accounts *all, enum client_source source, uint32_t pid);

/* The time of @r is on the recording's clock. This waits for as long as the output is full. */
void accounts_take(struct accounts *all, struct account *a, const struct client_record *r);

void accounts_note_gap(struct accounts *all, struct account *a, uint64_t lost, uint64_t first,
		       uint64_t last);
void account_note_problem(struct account *a, uint64_t code, const char *text);
void account_note_invalid(struct account *a);

/* Writes the part-full chunk, and the accounts that have changed. */
void accounts_checkpoint(struct accounts *all);

/* Settles every account in the present output. The open ones start afresh in @output. */
void accounts_redirect(struct accounts *all, struct output *output);

void client_totals_add(struct client_totals *sum, const struct client_totals *part);
