#include "format/density.h"

#include "format/client_ledger.h"
#include "format/codec/client_codec.h"
#include "format/codec/decoder.h"
#include "format/meta.h"

/* One byte of a file allows this much. */
#define RECORDS_PER_BYTE 16
#define COLUMN_BYTES_PER_BYTE 256
#define OBJECT_BYTES_PER_BYTE 64
#define RAW_BYTES_PER_BYTE 65536
#define HELD_BYTES_PER_BYTE 128

/* Each of these takes this many bytes of a file. */
#define BYTES_PER_GAP 4
#define BYTES_PER_CLIENT 16

/*
 * The reader's 640 MiB for chunks that overlap in time hold one chunk of each ring of this many
 * CPUs, and two of each client reader. Any chunk beyond those must allow for its own memory.
 */
#define UNPADDED_CPUS 432

struct stream_ends {
	uint64_t all, all_but_last; /* the time just after the latest record of those chunks */
};

static uint64_t stream_key(const struct chunk_header *h)
{
	return (uint64_t)h->kind << 32 | h->stream;
}

static bool holds_records(enum chunk_kind kind)
{
	return kind == CHUNK_SAMPLES || kind == CHUNK_SIDEBAND || kind == CHUNK_SNAPSHOT ||
	       kind == CHUNK_CLIENT;
}

/* Returns the reader's memory for the chunk, or 0 if the fixed allowance covers that. */
static uint64_t excess_held_bytes(const struct density *d, const struct chunk_header *h)
{
	const struct stream_ends *ends = map_get_ptr(&d->ends, stream_key(h));

	if (h->kind == CHUNK_CLIENT)
		return ends && h->min_time < ends->all_but_last ? client_batch_bytes(h) : 0;
	if ((h->stream < UNPADDED_CPUS || h->stream == STREAM_NO_CPU) &&
	    (!ends || h->min_time >= ends->all))
		return 0;
	return DECODER_BYTES + h->decoded_bytes +
	       (h->kind == CHUNK_SAMPLES ? DECODER_SHADOW_BYTES : 0);
}

static void allow_for(struct chunk_draft *draft, uint64_t amount, uint64_t per_byte)
{
	draft->least_bytes = MAX(draft->least_bytes, (amount + per_byte - 1) / per_byte);
}

void density_pad(const struct density *d, struct chunk_draft *draft)
{
	struct chunk_header h = draft->header;

	h.decoded_bytes = 0;
	for (size_t i = 0; i < draft->column_count; i++)
		h.decoded_bytes += draft->columns[i].len;
	if (!holds_records(h.kind)) {
		allow_for(draft, h.decoded_bytes, OBJECT_BYTES_PER_BYTE);
		return;
	}
	allow_for(draft, h.records,
		  h.kind == CHUNK_SAMPLES || h.kind == CHUNK_CLIENT ? RECORDS_PER_BYTE : 1);
	allow_for(draft, h.decoded_bytes, COLUMN_BYTES_PER_BYTE);
	allow_for(draft, h.raw_bytes, RAW_BYTES_PER_BYTE);
	allow_for(draft, excess_held_bytes(d, &h), HELD_BYTES_PER_BYTE);
}

size_t density_of_object(enum chunk_kind kind, const void *object)
{
	const struct client_ledger *clients = object;
	size_t gaps = 0;

	if (kind == CHUNK_LEDGER)
		return ((const struct ledger_chunk *)object)->gaps.len * BYTES_PER_GAP;
	if (kind != CHUNK_CLIENT_LEDGER)
		return 0;
	array_for_each (account, &clients->accounts)
		gaps += account->gaps.len;
	return MAX(gaps * BYTES_PER_GAP, clients->accounts.len * BYTES_PER_CLIENT);
}

void density_note(struct density *d, const struct chunk_header *header)
{
	struct stream_ends *ends;

	if (!holds_records(header->kind))
		return;
	ends = map_find_or_add(&d->ends, stream_key(header), sizeof(*ends));
	ends->all_but_last = ends->all;
	ends->all = MAX(ends->all, MIN(header->max_time, UINT64_MAX - 1) + 1);
}

void density_fini(struct density *d)
{
	map_free_values(&d->ends);
}
