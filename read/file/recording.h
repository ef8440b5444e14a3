/* An open recording: what it says about itself, and where its records are. None is decoded yet. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/message.h"
#include "format/client_ledger.h"
#include "format/codec/client_codec.h"
#include "format/codec/decoder.h"
#include "format/meta.h"
#include "format/symbols.h"
#include "read/file/limits.h"

struct chunk_ref {
	uint64_t offset;
	uint64_t min_time, max_time;
	uint32_t bytes;
	uint32_t stream;
	enum chunk_kind kind;
	uint32_t held_bytes; /* while it is being decoded, stack shadows aside */
};

/* An account holds the counts of one event on one CPU. */
struct account {
	uint32_t cpu;
	struct ledger_entry ledger;  /* the latest that the file holds */
	struct ledger_entry earlier; /* the share of the parts before the latest */
	bool final;
	uint64_t readable; /* samples in whole chunks */
};

struct live;

struct recording {
	char *name; /* for messages */
	int fd;
	ARRAY(struct later_file {
		int fd;
		uint64_t start; /* offsets run on through the files */
	})
	later_files;
	struct meta meta;
	struct sample_layout *layouts;
	struct status status; /* the latest; zeros if there is none */
	uint64_t end_time;
	ARRAY(struct chunk_ref) chunks; /* those that hold records, by their earliest time */
	ARRAY(struct chunk_ref) symbol_chunks;
	ARRAY(struct account) accounts;
	struct gap_list gaps;	      /* by kind, then CPU, then time */
	struct gap_list lossy;	      /* the union of the gaps in samples, in order */
	struct gap_list disabled;     /* on request: by event, then time */
	struct gap_list any_disabled; /* their union */
	bool has_completions;
	ARRAY(struct client_account) clients;
	ARRAY(size_t) lossy_clients; /* indexes of those that have lost records; one may repeat */
	uint32_t client_types;	     /* a bit for each type of record that they sent */
	uint64_t id, modified_realtime_ns;
	uint64_t file_bytes, raw_bytes, sideband_records;

	struct limits limits;
	uint32_t parts;	 /* that the file holds */
	bool is_growing; /* its recorder still has it open */

	/* While it is followed, the lists of chunks, gaps and clients hold only what is new. */
	struct live *live;
	uint64_t horizon;      /* all earlier records have arrived; UINT64_MAX unless it is live */
	uint64_t rounds;       /* how often the horizon has moved */
	struct error *failure; /* what ended the following early, or NULL */

	/* These count what could not be read. Decoding can find more damage. */
	_Atomic uint64_t damaged_chunks;
	uint64_t skipped_bytes, unknown_chunks, foreign_chunks;
	bool out_of_order; /* a merge had no room to sort some records */
};

/* Returns whether its recorder finished the recording, and all of it is readable. */
bool recording_is_complete(const struct recording *r);

/* Warns of whatever makes the recording incomplete. Call it after decoding. */
void recording_warn(const struct recording *r);

/* Returns @time as nanoseconds since the recording began. */
static inline uint64_t recording_offset(const struct recording *r, uint64_t time)
{
	return time > r->meta.start.time ? time - r->meta.start.time : 0;
}

static inline uint64_t recording_page_bytes(const struct recording *r)
{
	return r->meta.page_bytes ? r->meta.page_bytes : 4096;
}

static inline bool recording_has(const struct recording *r, enum client_type type)
{
	return r->client_types >> type & 1;
}

/* Whether the recording was made to tell data structures apart. Views then show them unasked. */
static inline bool recording_names_objects(const struct recording *r)
{
	return r->meta.names_objects || recording_has(r, CLIENT_ALLOC);
}

/* Returns the name of the event that was off during @span, or NULL if all events were. */
static inline const char *recording_disabled_event(const struct recording *r,
						   const struct gap *span)
{
	return span->event ? r->meta.events.items[span->event - 1].name : NULL;
}

struct client_total recording_client_total(const struct recording *r, enum client_source source);

/* Updates the progress line of a pass in time order, which has read @seen records up to @time. */
void recording_show_progress(const struct recording *r, uint64_t seen, uint64_t time);

/* Whether samples were lost on @cpu at some time strictly between @from and @to. */
bool recording_has_gap(const struct recording *r, uint32_t cpu, uint64_t from, uint64_t to);

/* Whether samples were lost on any CPU strictly between @from and @to. */
bool recording_has_any_gap(const struct recording *r, uint64_t from, uint64_t to);

/* Whether any event was off on request at some time between @from and @to. */
bool recording_was_disabled(const struct recording *r, uint64_t from, uint64_t to);

/* Hands each stored block of symbols to @take. */
void recording_read_symbols(struct recording *r,
			    void (*take)(void *context, const struct symbol_block *),
			    void *context);

/*
 * Starts @decoder on a chunk, reading it through @scratch. Any thread may call this. Returns
 * false, and counts the damage, if the chunk is unreadable.
 */
bool recording_load(struct recording *r, const struct chunk_ref *ref, struct decoder *decoder,
		    struct buffer *scratch, struct chunk_header *header);

/* Decodes a client chunk into @batch, and fails as recording_load() does. */
bool recording_load_batch(struct recording *r, const struct chunk_ref *ref,
			  struct client_batch *batch, struct buffer *scratch);

/* Calls decoder_next(), and counts any damage. Returns false at the chunk's end. */
bool recording_next(struct recording *r, struct decoder *decoder, struct decoded *out);
