#include "report/input/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "report/input/load.h"
#include "report/input/scan.h"
#include "report/perfdata/import.h"

/* Records are merged by time, which takes more than one pass. So a pipe is saved first. */
static int spool(struct recording *r, struct error *err)
{
	int pipe_fd = r->fd, rc;
	uint8_t block[64 * KIB];
	ssize_t got = 0;

	r->fd = file_open_temp();
	rc = MIN(r->fd, 0);
	while (!rc && (got = read(pipe_fd, block, sizeof(block))) > 0)
		rc = file_write_all(r->fd, block, got, -1);
	if (got < 0)
		rc = fail(err, "cannot read '%s': %s.", r->name, strerror(errno));
	else if (rc)
		rc = fail(err,
			  "cannot keep a copy of '%s' in %s: %s. Set TMPDIR to a place with room.",
			  r->name, file_temp_dir(), strerror(-rc));
	close(pipe_fd);
	return rc;
}

static int open_file(struct recording *r, const char *path, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");

	r->name = xstrdup(is_stdin ? "standard input" : path);
	r->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (r->fd < 0 && errno == ENOENT)
		return fail(err,
			    "cannot open '%s': no such file. Name a recording, or make one with "
			    "`umrec record`.",
			    path);
	if (r->fd < 0)
		return fail(err, "cannot open '%s': %s.%s", path, strerror(errno),
			    errno == EACCES ? " A recording is readable only by its owner." : "");
	if (isatty(r->fd))
		return fail_usage(err, "'%s' is a terminal. Pipe a recording in, or name a file.",
				  r->name);
	return lseek(r->fd, 0, SEEK_CUR) < 0 ? spool(r, err) : 0;
}

static int import_and_load(struct recording *r, struct error *err)
{
	struct import import;
	struct stat st;

	if (!fstat(r->fd, &st))
		r->modified_realtime_ns = st.st_mtim.tv_sec * NS_PER_S + st.st_mtim.tv_nsec;
	if (!perf_data_recognise(r->fd))
		return recording_scan(r, err);
	if (perf_data_import(r->fd, r->name, &import, err))
		return -1;
	close(r->fd);
	r->fd = import.fd;
	if (recording_scan(r, err))
		return -1;
	r->file_bytes = import.file_bytes;
	r->skipped_bytes = import.skipped_bytes;
	r->damaged_chunks += import.damaged_parts;
	return 0;
}

int recording_open(struct recording **recording, const char *path, struct error *err)
{
	struct recording *r = xcalloc(1, sizeof(*r));

	if (open_file(r, path, err) || import_and_load(r, err)) {
		recording_close(r);
		return -1;
	}
	*recording = r;
	return 0;
}

void recording_close(struct recording *r)
{
	if (!r)
		return;
	if (r->fd >= 0)
		close(r->fd);
	schema_free(meta_schema, &r->meta);
	schema_free(status_schema, &r->status);
	array_free(&r->chunks);
	array_free(&r->accounts);
	array_free(&r->gaps);
	array_free(&r->paused);
	array_free(&r->symbol_chunks);
	array_for_each (client, &r->clients)
		schema_free(client_account_schema, client);
	array_free(&r->clients);
	free(r->layouts);
	free(r->name);
	free(r);
}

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
	if (!r->status.finished)
		warning("'%s' is unfinished: its recorder was killed or still runs, or the file is "
			"cut. "
			"It covers %s.",
			r->name, format_duration(recording_offset(r, r->end_time)).text);
	if (r->unknown_chunks)
		warning("'%s' has %s chunks of a kind that only a later umrec reads. Upgrade to "
			"see them.",
			r->name, format_count(r->unknown_chunks).text);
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
	return search_gaps(&r->paused, 0, from, to);
}

/* The file may have changed since it was scanned, so all is checked again. */
static bool read_chunk(const struct recording *r, const struct chunk_ref *ref,
		       struct buffer *scratch, struct found_chunk *chunk)
{
	uint8_t *bytes = buffer_reserve(scratch, ref->bytes);

	chunk->bytes = bytes;
	return file_read_at(r->fd, bytes, ref->bytes, ref->offset) == ref->bytes &&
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

bool recording_load_batch(struct recording *r, const struct chunk_ref *ref,
			  struct client_batch *batch, struct buffer *scratch)
{
	struct found_chunk chunk;

	if (read_chunk(r, ref, scratch, &chunk) &&
	    client_batch_decode(batch, &chunk.header, chunk.bytes + chunk.header.header_bytes))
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
