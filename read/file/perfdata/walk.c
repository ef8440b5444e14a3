#include "read/file/perfdata/walk.h"

#include <zstd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "events/sample.h"
#include "read/file/perfdata/layout.h"
#include "read/file/perfdata/tracing.h"

#define BLOCK_BYTES (256 * KIB)
#define MAX_KEPT_BYTES (64 * MIB)

/* perf's own record only gives the size of the tracing data that follows it. */
#define TRACING_RECORD_BYTES 16

/* Bytes that arrive in pieces, with records lying across the joins. */
struct feed {
	struct buffer pending;
	uint64_t to_skip;
	bool keeps;    /* the bytes to skip may be tracing data */
	bool is_piece; /* of a long record, so more pieces follow */
};

struct walk {
	const struct perf_taker *taker;
	struct buffer kept;
	struct limits *limits;
	struct feed file, unpacked;
	ZSTD_DStream *zstd;
	bool broken;
	record_word record[65536 / 8 + 1];
};

static void consume(struct walk *w, struct feed *feed);

/* All the compressed records of a file are one zstd stream. */
static void unpack(struct walk *w, const uint8_t *record, struct perf_event_header header)
{
	ZSTD_inBuffer in = { record, header.size, sizeof(header) };
	ZSTD_outBuffer out;

	if (header.type == USER_RECORD_COMPRESSED2) {
		uint64_t len = UINT64_MAX;

		in.pos += sizeof(len);
		if (in.size >= in.pos)
			memcpy(&len, record + sizeof(header), sizeof(len));
		w->broken |= in.size < in.pos || len > in.size - in.pos;
		in.size = in.pos + len;
	}
	if (!w->zstd)
		w->zstd = ZSTD_createDStream();
	w->broken |= !w->zstd;
	while (!w->broken) {
		out = (ZSTD_outBuffer){ buffer_reserve(&w->unpacked.pending, BLOCK_BYTES),
					BLOCK_BYTES, 0 };
		w->broken = ZSTD_isError(ZSTD_decompressStream(w->zstd, &out, &in));
		w->broken |= !limits_charge(w->limits, LIMIT_UNPACKED_BYTES, out.pos);
		w->unpacked.pending.len += out.pos;
		consume(w, &w->unpacked);
		if (in.pos == in.size && out.pos < out.size)
			break;
	}
}

static bool is_plausible(struct perf_event_header header)
{
	return header.size >= sizeof(header) && header.type && header.type <= USER_RECORD_LAST;
}

/* Tracing data may begin with the header of its record, and its size. */
static void give_kept(struct walk *w)
{
	struct buffer *b = &w->kept;
	const uint8_t *start =
		b->len ? memmem(b->data, MIN(b->len, TRACING_RECORD_BYTES + strlen(TRACING_MAGIC)),
				TRACING_MAGIC, strlen(TRACING_MAGIC))
		       : NULL;

	if (start)
		w->taker->tracing_data(w->taker->context, start, b->data + b->len - start);
	b->len = 0;
}

static void skip(struct walk *w, struct feed *feed, const uint8_t *bytes, size_t len)
{
	feed->to_skip -= len;
	if (!feed->keeps)
		return;
	if (w->kept.len < MAX_KEPT_BYTES)
		buffer_append(&w->kept, bytes, len);
	feed->keeps = feed->to_skip > 0;
	if (!feed->keeps && !feed->is_piece)
		give_kept(w);
}

/* Sets the feed to pass over the record's body, which can be longer than any buffer. */
static void begin_simpleperf_record(struct walk *w, struct feed *feed,
				    struct perf_event_header header)
{
	uint64_t size = (uint64_t)header.misc << 16 | header.size;

	w->broken = size < sizeof(header);
	feed->to_skip = size - sizeof(header);
	feed->is_piece = header.type == SIMPLEPERF_RECORD_SPLIT;
	feed->keeps = feed->is_piece || header.type == SIMPLEPERF_RECORD_TRACING_DATA;
	if (header.type == SIMPLEPERF_RECORD_SPLIT_END)
		give_kept(w);
}

static void deliver(struct walk *w, struct feed *feed, const uint8_t *bytes,
		    struct perf_event_header header)
{
	if (header.type == USER_RECORD_COMPRESSED || header.type == USER_RECORD_COMPRESSED2) {
		w->broken |= feed == &w->unpacked;
		if (!w->broken)
			unpack(w, bytes, header);
		return;
	}
	w->record[1] = w->record[header.size / 8] = 0;
	memcpy(w->record, bytes, header.size);
	if (header.type == USER_RECORD_AUXTRACE)
		feed->to_skip = w->record[1];
	if (header.type != USER_RECORD_TRACING_DATA) {
		w->taker->record(w->taker->context, (void *)w->record);
	} else if (header.size > TRACING_RECORD_BYTES) {
		/* An older simpleperf has the data within the record. */
		buffer_append(&w->kept, bytes, header.size);
		give_kept(w);
	} else {
		feed->to_skip = (uint32_t)w->record[1];
		feed->keeps = true;
		feed->is_piece = false;
	}
}

static void consume(struct walk *w, struct feed *feed)
{
	struct buffer *b = &feed->pending;
	size_t at = 0;

	while (!w->broken) {
		size_t skipped = MIN(feed->to_skip, b->len - at);
		struct perf_event_header header;

		skip(w, feed, b->data + at, skipped);
		at += skipped;
		if (b->len - at < sizeof(header))
			break;
		memcpy(&header, b->data + at, sizeof(header));
		if (header.type >= SIMPLEPERF_RECORD_FIRST &&
		    header.type <= SIMPLEPERF_RECORD_LAST) {
			begin_simpleperf_record(w, feed, header);
			at += sizeof(header);
			continue;
		}
		w->broken = !is_plausible(header) || !limits_hold(w->limits);
		if (w->broken || header.size > b->len - at)
			break;
		limits_charge(w->limits, LIMIT_RECORDS, 1);
		deliver(w, feed, b->data + at, header);
		at += header.size;
	}
	b->len -= at;
	memmove(b->data, b->data + at, b->len);
}

uint64_t perf_data_walk(int fd, uint64_t offset, uint64_t end, struct limits *limits,
			const struct perf_taker *taker)
{
	struct walk *w = xcalloc(1, sizeof(*w));
	uint64_t unread;

	w->taker = taker;
	w->limits = limits;
	while (offset < end && !w->broken) {
		size_t want = MIN(end - offset, BLOCK_BYTES);
		ssize_t got =
			file_read_at(fd, buffer_reserve(&w->file.pending, want), want, offset);

		if (got <= 0)
			break;
		offset += got;
		limits->file_bytes += got;
		w->file.pending.len += got;
		consume(w, &w->file);
	}
	unread = end - MIN(offset, end) + w->file.pending.len + w->unpacked.pending.len;
	unread = MAX(unread, w->broken || w->file.to_skip);
	ZSTD_freeDStream(w->zstd);
	buffer_free(&w->kept);
	buffer_free(&w->file.pending);
	buffer_free(&w->unpacked.pending);
	free(w);
	return unread;
}
