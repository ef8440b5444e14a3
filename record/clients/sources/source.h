/* A source is one place from which a client reader takes records. One thread uses it. */
#pragma once

#include "record/clients/accounts.h"

/* These are in order of urgency: the reader sleeps for as long as the highest one allows. */
enum drain_result {
	DRAIN_ENDED,   /* The source will have no more records, so the reader closes it. */
	DRAIN_IDLE,    /* The source needs no early visit. */
	DRAIN_BUSY,    /* The source is empty now, but more is likely to come soon. */
	DRAIN_PRESSED, /* A writer has lately had to wait for room. */
	DRAIN_BEHIND,  /* The source stopped to give the others a turn. */
};

/* Each kind of source has this as the first member of a struct of its own. */
struct source {
	/* Passes records to @accounts: one turn's worth or, with @all, the whole backlog. */
	enum drain_result (*drain)(struct source *s, bool all);

	/* If set, this takes the last records and releases all but @s, which the reader frees. */
	void (*close)(struct source *s);

	struct accounts *accounts;
	struct account *account;
};

struct sources {
	struct source **items;
	size_t len, cap;
	uint64_t ring_bytes, ring_budget; /* Rings grow only while their sum stays in the budget. */
};
