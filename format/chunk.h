/* Chunks, of which a recording consists. docs/file-format.md is the specification. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/event.h"

#define CHUNK_MAGIC "\x89UMREC\r\n"
#define CHUNK_MAGIC_BYTES 8
#define FORMAT_VERSION 1

/* The most that a payload may hold, stored or decoded. It bounds a reader's memory per stream. */
#define CHUNK_MAX_BYTES (4 * MIB)
#define CHUNK_MAX_HEADER_BYTES 65535

enum chunk_kind {
	CHUNK_META = 1,
	CHUNK_SAMPLES = 2,  /* the stream is the CPU */
	CHUNK_SIDEBAND = 3, /* likewise */
	CHUNK_SNAPSHOT = 4, /* side-band records made from /proc */
	CHUNK_LEDGER = 5,   /* the stream is the CPU */
	CHUNK_STATUS = 6,
	CHUNK_SYMBOLS = 7,
	CHUNK_CLIENT = 8, /* the stream is the client reader */
	CHUNK_CLIENT_LEDGER = 9,
	CHUNK_TREE_SAMPLES = 10, /* only in files; see CHUNK_STACK_TREE */
};

enum chunk_codec {
	CODEC_LZ4 = 1,
	CODEC_ZSTD = 2,
};

/* A reader that does not know this chunk's kind must say that its view is incomplete. */
#define CHUNK_MUST_UNDERSTAND 1

/* The chunk only repeats what earlier parts of the recording say, so its part can be read alone. */
#define CHUNK_CARRIED 2

/*
 * The chunk's samples keep their call chains in a tree. A file gives such a chunk a kind of its
 * own, which older readers know to skip. In memory it is CHUNK_SAMPLES with this flag.
 */
#define CHUNK_STACK_TREE 0x8000

/* A reader that skips symbols loses only names, so it need not understand those chunks. */
static inline uint16_t chunk_flags(enum chunk_kind kind)
{
	return kind == CHUNK_SYMBOLS ? 0 : CHUNK_MUST_UNDERSTAND;
}

#define STREAM_NO_CPU UINT32_MAX

struct chunk_header {
	uint8_t magic[CHUNK_MAGIC_BYTES];
	uint16_t version;
	uint16_t header_bytes; /* with the counts and the checksum that follow this struct */
	uint8_t kind;
	uint8_t codec;
	uint16_t flags;
	uint64_t recording;
	uint32_t stream;
	uint32_t sequence;
	uint64_t min_time, max_time;
	uint64_t disorder_ns; /* no record is older than an earlier one by more than this */
	uint32_t records;
	uint32_t count_entries;
	uint64_t raw_bytes;
	uint32_t payload_bytes;
	uint32_t decoded_bytes;
	uint64_t payload_checksum;
};

struct chunk_count {
	uint32_t event, samples;
};

_Static_assert(sizeof(struct chunk_header) == 88, "the header's layout is fixed");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");

#define CHUNK_MAX_COLUMNS 8

struct column {
	const uint8_t *data;
	size_t len;
};

/* A chunk that is yet to be compressed. It borrows its counts and columns. */
struct chunk_draft {
	struct chunk_header header;	  /* kind, stream, sequence, times, records and raw_bytes */
	const struct chunk_count *counts; /* header.count_entries of them */
	struct column columns[CHUNK_MAX_COLUMNS];
	size_t column_count;
	size_t least_bytes; /* the packed chunk is padded to this size; see format/density.h */
};

/* A compressor, for use by one thread. Level 0 is lz4, and 1 to 22 are zstd's levels. */
struct packer;

struct packer *packer_new(uint64_t recording, int level);
void packer_free(struct packer *packer);

size_t chunk_bound(const struct chunk_draft *draft);

/* Writes the finished chunk to @out, which must hold chunk_bound() bytes. Returns its length. */
size_t chunk_pack(struct packer *packer, const struct chunk_draft *draft, uint8_t *out);

/*
 * Checks the header in the @len bytes at @data, and copies it to @header. Returns 0; -EAGAIN if it
 * is cut short; -EPROTO if it is intact but of a later version; -EFBIG if it is intact but its
 * payload is past CHUNK_MAX_BYTES; and otherwise -EINVAL.
 */
int chunk_header_read(const uint8_t *data, size_t len, struct chunk_header *header);

/* Returns entry @index of the counts in a header that chunk_header_read() has accepted. */
struct chunk_count chunk_header_count(const uint8_t *data, size_t index);

bool chunk_payload_intact(const struct chunk_header *header, const uint8_t *payload);

/*
 * Decompresses @payload to @out, which must hold header->decoded_bytes. Columns that the payload
 * lacks come back empty. Returns false if the payload is malformed.
 */
bool chunk_unpack(const struct chunk_header *header, const uint8_t *payload, uint8_t *out,
		  struct column columns[CHUNK_MAX_COLUMNS]);
