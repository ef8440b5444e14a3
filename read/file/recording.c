#include "read/file/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "read/file/load.h"
#include "read/file/perfdata/import.h"
#include "read/file/pipe.h"
#include "read/file/scan.h"

static int open_file(struct recording *r, const char *path, bool may_follow, struct error *err)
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
	if (lseek(r->fd, 0, SEEK_CUR) < 0)
		return pipe_spool(r, may_follow, err);
	r->is_growing = flock(r->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	flock(r->fd, LOCK_UN);
	return 0;
}

static int recording_scan(struct recording *r, struct file_queue *q, struct error *err)
{
	struct loader *l = loader_new(r);
	int rc = loader_finish(l, q, err);

	loader_free(l);
	return rc;
}

static int import_and_load(struct recording *r, struct file_queue *q, struct error *err)
{
	struct import import;
	struct stat st;

	if (!fstat(r->fd, &st))
		r->modified_realtime_ns = st.st_mtim.tv_sec * NS_PER_S + st.st_mtim.tv_nsec;
	if (!perf_data_recognise(r->fd))
		return recording_scan(r, q, err);
	if (perf_data_import(r->fd, r->name, &import, err))
		return -1;
	close(r->fd);
	r->fd = import.fd;
	r->limits.file_bytes = import.read_bytes;
	if (recording_scan(r, NULL, err))
		return -1;
	r->file_bytes = import.file_bytes;
	r->skipped_bytes = import.skipped_bytes;
	r->damaged_chunks += import.damaged_parts;
	return 0;
}

static struct recording *recording_new(void)
{
	struct recording *r = xcalloc(1, sizeof(*r));

	r->horizon = UINT64_MAX;
	limits_init(&r->limits);
	return r;
}

static int hand_over(struct recording **recording, struct recording *r, int rc)
{
	if (rc)
		recording_close(r);
	else
		*recording = r;
	return rc ? -1 : 0;
}

static int open_path(struct recording **recording, const char *path, bool may_follow,
		     struct file_queue *q, struct error *err)
{
	struct recording *r = recording_new();

	return hand_over(recording, r,
			 open_file(r, path, may_follow, err) ||
				 (!r->layouts && import_and_load(r, q, err)));
}

int recording_open(struct recording **recording, const char *path, struct error *err)
{
	return open_path(recording, path, false, NULL, err);
}

int recording_open_live(struct recording **recording, const char *path, struct error *err)
{
	return open_path(recording, path, true, NULL, err);
}

int recording_open_next(struct recording **recording, struct file_queue *q, struct error *err)
{
	return open_path(recording, q->files.items[q->next++].path, false, q, err);
}

int recording_open_fd(struct recording **recording, int fd, const char *name, struct error *err)
{
	struct recording *r = recording_new();

	r->name = xstrdup(name);
	r->limits.lifted = true;
	r->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return hand_over(recording, r,
			 r->fd < 0 ? fail(err, "cannot read '%s': %s.", name, strerror(errno))
				   : import_and_load(r, NULL, err));
}

void recording_close(struct recording *r)
{
	if (!r)
		return;
	if (r->fd >= 0)
		close(r->fd);
	array_for_each (sequel, &r->sequels)
		close(sequel->fd);
	array_free(&r->sequels);
	schema_free(meta_schema, &r->meta);
	schema_free(status_schema, &r->status);
	array_free(&r->chunks);
	array_free(&r->accounts);
	array_free(&r->gaps);
	array_free(&r->lossy);
	array_free(&r->disabled);
	array_free(&r->any_disabled);
	pipe_close(r->live);
	free(r->failure);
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

static int compare_with_span(const void *span, const void *gap)
{
	const struct gap *a = span, *b = gap;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

bool recording_was_disabled(const struct recording *r, uint64_t from, uint64_t to)
{
	return r->any_disabled.len &&
	       bsearch(&(struct gap){ .start = from, .end = to }, r->any_disabled.items,
		       r->any_disabled.len, sizeof(struct gap), compare_with_span);
}

/* The file may have changed since it was scanned, so all is checked again. */
static bool read_chunk(const struct recording *r, const struct chunk_ref *ref,
		       struct buffer *scratch, struct found_chunk *chunk)
{
	uint8_t *bytes = buffer_reserve(scratch, ref->bytes);
	struct sequel file = { r->fd, 0 };

	for (size_t i = 0; i < r->sequels.len && r->sequels.items[i].start <= ref->offset; i++)
		file = r->sequels.items[i];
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
