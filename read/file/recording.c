#include "read/file/recording.h"

#include "base/file.h"
#include "base/units.h"
#include "read/file/scan.h"

bool recording_is_complete(const struct recording *r)
{
	return r->status.finished && !r->damaged_chunks && !r->unknown_chunks;
}

struct client_total recording_client_total(const struct recording *r, enum client_source source)
{
	struct client_total total = { 0 };

	array_for_each (client, &r->clients) {
		if (client->source == source)
			client_total_add(&total, client);
	}
	return total;
}

void recording_warn(const struct recording *r)
{
	if (r->damaged_chunks)
		warning("'%s' is damaged: skipped %s chunk%s (%s). The rest was read.", r->name,
			format_count(r->damaged_chunks).text, plural(r->damaged_chunks),
			format_file_size(r->skipped_bytes).text);
	if (!r->status.finished && r->is_growing)
		warning("'%s' is unfinished: it is still being recorded. It covers %s so far.",
			r->name, format_duration(recording_offset(r, r->end_time)).text);
	else if (!r->status.finished && !r->live)
		warning("'%s' is unfinished: its recorder was killed, or the file is cut. It "
			"covers %s.",
			r->name, format_duration(recording_offset(r, r->end_time)).text);
	if (r->unknown_chunks)
		warning("'%s' has %s chunks of a kind that only a later umrec reads. Upgrade to "
			"see them.",
			r->name, format_count(r->unknown_chunks).text);
	if (r->out_of_order)
		warning("'%s' has more records out of time order than can be sorted, so some were "
			"taken as stored. Their names and latencies may be wrong.",
			r->name);
	if (r->foreign_chunks)
		warning("'%s' also holds %s chunks of another recording, which were left out.",
			r->name, format_count(r->foreign_chunks).text);
}

void recording_show_progress(const struct recording *r, uint64_t seen, uint64_t time)
{
	if (seen % (1 << 18) == 0)
		progress("reading %s: %s", r->name,
			 format_percent(recording_offset(r, time), recording_offset(r, r->end_time))
				 .text);
}

static bool search_gaps(const struct gap_list *gaps, uint32_t cpu, uint64_t from, uint64_t to)
{
	struct gap key = { .kind = GAP_SAMPLES, .cpu = cpu, .end = from };
	size_t low = 0, high = gaps->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (gap_compare(&gaps->items[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < gaps->len && gaps->items[low].kind == GAP_SAMPLES &&
	       gaps->items[low].cpu == cpu && gaps->items[low].start < to;
}

bool recording_has_gap(const struct recording *r, uint32_t cpu, uint64_t from, uint64_t to)
{
	return search_gaps(&r->gaps, cpu, from, to);
}

bool recording_has_any_gap(const struct recording *r, uint64_t from, uint64_t to)
{
	return search_gaps(&r->lossy, 0, from, to);
}

bool recording_was_disabled(const struct recording *r, uint64_t from, uint64_t to)
{
	return search_gaps(&r->any_disabled, 0, from, to);
}

/* The file may have changed since it was scanned, so all is checked again. */
static bool read_chunk(const struct recording *r, const struct chunk_ref *ref,
		       struct buffer *scratch, struct found_chunk *chunk)
{
	uint8_t *bytes = buffer_reserve(scratch, ref->bytes);
	struct later_file file = { r->fd, 0 };

	for (size_t i = 0; i < r->later_files.len && r->later_files.items[i].start <= ref->offset;
	     i++)
		file = r->later_files.items[i];
	chunk->bytes = bytes;
	return file_read_at(file.fd, bytes, ref->bytes, ref->offset - file.start) == ref->bytes &&
	       !chunk_header_read(bytes, ref->bytes, &chunk->header) &&
	       chunk->header.header_bytes + chunk->header.payload_bytes == ref->bytes &&
	       chunk_payload_intact(&chunk->header, bytes + chunk->header.header_bytes);
}

void recording_read_symbols(struct recording *r,
			    void (*take)(void *context, const struct symbol_block *), void *context)
{
	struct buffer scratch = { 0 }, unpacked = { 0 };
	struct found_chunk chunk;

	array_for_each (ref, &r->symbol_chunks) {
		struct symbol_block block = { 0 };

		if (read_chunk(r, ref, &scratch, &chunk) &&
		    found_chunk_decode(&chunk, &unpacked, symbol_block_schema, &block))
			take(context, &block);
		else
			r->damaged_chunks++;
		schema_free(symbol_block_schema, &block);
	}
	buffer_free(&unpacked);
	buffer_free(&scratch);
}

bool recording_load(struct recording *r, const struct chunk_ref *ref, struct decoder *decoder,
		    struct buffer *scratch, struct chunk_header *header)
{
	struct found_chunk chunk;

	if (read_chunk(r, ref, scratch, &chunk) &&
	    decoder_start(decoder, &chunk.header, chunk.bytes + chunk.header.header_bytes)) {
		*header = chunk.header;
		return true;
	}
	r->damaged_chunks++;
	return false;
}

/* Views prepare only for the types that the headers and ledgers name. */
static bool has_announced_types(const struct recording *r, const struct client_batch *batch)
{
	array_for_each (record, &batch->records) {
		if (!recording_has(r, record->type))
			return false;
	}
	return true;
}

bool recording_load_batch(struct recording *r, const struct chunk_ref *ref,
			  struct client_batch *batch, struct buffer *scratch)
{
	struct found_chunk chunk;

	if (read_chunk(r, ref, scratch, &chunk) &&
	    client_batch_decode(batch, &chunk.header, chunk.bytes + chunk.header.header_bytes) &&
	    has_announced_types(r, batch))
		return true;
	r->damaged_chunks++;
	return false;
}

bool recording_next(struct recording *r, struct decoder *decoder, struct decoded *out)
{
	int rc = decoder_next(decoder, out);

	if (rc < 0)
		r->damaged_chunks++;
	return rc > 0;
}
