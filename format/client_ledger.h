/* The ledger of the clients: how much each one sent and dropped, and what problems it reported. */
#pragma once

#include "format/client.h"
#include "format/meta.h"

#define MAX_CLIENT_GAPS 64
#define MAX_CLIENT_PROBLEMS 16
#define MAX_CLIENTS_PER_CHUNK 64

struct client_problem {
	uint64_t code;
	char *text;
};

/* The totals of one client's ring since it started, or of a source that has no ring. */
struct client_account {
	uint64_t id;
	uint32_t source, pid;
	uint64_t started;
	uint64_t records;
	uint64_t dropped;	 /* for want of room in the ring */
	uint64_t source_dropped; /* before the ring: by CUPTI, or the kernel */
	uint64_t bad_times;	 /* records left out for their timestamps */
	uint64_t invalid;	 /* runs of bytes that were no records */
	uint64_t version;
	uint32_t types; /* a bit for each type of record that it has sent */
	bool buffering; /* it holds unsent records; if it ends so, it was cut short */
	struct gap_list gaps;
	ARRAY(struct client_problem) problems;
};

/* CHUNK_CLIENT_LEDGER: an account replaces any earlier one with its id. */
struct client_ledger {
	ARRAY(struct client_account) accounts;
};

extern const struct field client_account_schema[], client_ledger_schema[];

const char *client_source_name(uint32_t source);

/* Returns whether any record of this client may be missing. */
static inline bool client_has_loss(const struct client_account *a)
{
	return a->dropped || a->source_dropped || a->bad_times || a->invalid || a->buffering;
}

/* What many accounts of one source add up to. */
struct client_total {
	uint64_t clients, records, dropped, source_dropped, bad_times, invalid, cut_short;
};

/* A client can claim any number, and a sum that wrapped would hide the others' losses. */
static inline void add_capped(uint64_t *sum, uint64_t part)
{
	*sum = part > INT64_MAX - *sum ? INT64_MAX : *sum + part;
}

void client_total_add(struct client_total *total, const struct client_account *a);
void client_total_merge(struct client_total *total, const struct client_total *part);

static inline bool client_total_has_loss(const struct client_total *t)
{
	return t->dropped || t->source_dropped || t->bad_times || t->invalid || t->cut_short;
}

/* Returns words such as "12 dropped, 1 cut short", or "" without loss. The caller frees them. */
char *client_total_describe_loss(const struct client_total *total);
