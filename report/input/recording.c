#include "report/input/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "report/input/scan.h"
#include "report/perfdata/import.h"

struct loader {
	struct recording *r;
	struct scan scan;
	uint64_t own_chunks;
	struct map accounts; /* CPU and event, to an index plus one */
	struct buffer unpacked;
};

static struct account *account_for(struct loader *l, uint32_t cpu, uint32_t event)
{
	uint64_t key = (uint64_t)cpu << 32 | event;

	if (!map_get(&l->accounts, key)) {
		*array_push(&l->r->accounts) =
			(struct account){ .cpu = cpu, .ledger.event = event };
		map_put(&l->accounts, key, l->r->accounts.len);
	}
	return &l->r->accounts.items[map_get(&l->accounts, key) - 1];
}

static bool decode_object(struct loader *l, const struct found_chunk *chunk,
			  const struct field *schema, void *object)
{
	struct column columns[CHUNK_MAX_COLUMNS];
	uint8_t *out = buffer_reserve(&l->unpacked, chunk->header.decoded_bytes);

	if (chunk_unpack(&chunk->header, chunk->bytes + chunk->header.header_bytes, out, columns) &&
	    schema_decode(schema, object, columns[0].data, columns[0].len))
		return true;
	l->r->damaged_chunks++;
	return false;
}

static void take_ledger(struct loader *l, const struct found_chunk *chunk)
{
	struct ledger ledger = { 0 };

	if (!decode_object(l, chunk, ledger_schema, &ledger))
		return;
	array_for_each (entry, &ledger.entries) {
		struct account *account = account_for(l, chunk->header.stream, entry->event);

		account->ledger = *entry;
		account->final = ledger.final;
	}
	array_for_each (gap, &ledger.gaps) {
		gap->cpu = chunk->header.stream;
		gap->end = MAX(gap->end, gap->start);
		if (gap->kind <= GAP_OFFLINE)
			*array_push(&l->r->gaps) = *gap;
	}
	schema_free(ledger_schema, &ledger);
}

static void take_status(struct loader *l, const struct found_chunk *chunk)
{
	struct status status = { 0 };

	if (!decode_object(l, chunk, status_schema, &status))
		return;
	schema_free(status_schema, &l->r->status);
	l->r->status = status;
}

static struct chunk_ref ref_of(const struct found_chunk *chunk)
{
	const struct chunk_header *h = &chunk->header;

	return (struct chunk_ref){
		.offset = chunk->offset,
		.min_time = h->min_time,
		.max_time = h->max_time,
		.bytes = h->header_bytes + h->payload_bytes,
		.stream = h->stream,
		.sequence = h->sequence,
		.kind = h->kind,
	};
}

static void take_records(struct loader *l, const struct found_chunk *chunk)
{
	const struct chunk_header *h = &chunk->header;

	*array_push(&l->r->chunks) = ref_of(chunk);
	l->r->raw_bytes += h->raw_bytes;
	if (h->kind != CHUNK_SAMPLES)
		l->r->sideband_records += h->records;
	for (uint32_t i = 0; i < h->count_entries; i++) {
		struct chunk_count count = chunk_header_count(chunk->bytes, i);

		account_for(l, h->stream, count.event)->readable += count.samples;
	}
}

static void take_chunk(struct loader *l, const struct found_chunk *chunk)
{
	const struct chunk_header *h = &chunk->header;
	struct recording *r = l->r;

	if (!l->own_chunks)
		r->id = h->recording;
	if (h->recording != r->id) {
		r->foreign_chunks++;
		return;
	}
	l->own_chunks++;
	r->end_time = MAX(r->end_time, h->max_time);
	switch (h->kind) {
	case CHUNK_META:
		if (!r->meta.events.len) {
			schema_free(meta_schema, &r->meta);
			decode_object(l, chunk, meta_schema, &r->meta);
		}
		break;
	case CHUNK_LEDGER:
		take_ledger(l, chunk);
		break;
	case CHUNK_STATUS:
		take_status(l, chunk);
		break;
	case CHUNK_SYMBOLS:
		*array_push(&r->symbol_chunks) = ref_of(chunk);
		break;
	case CHUNK_SAMPLES:
	case CHUNK_SIDEBAND:
	case CHUNK_SNAPSHOT:
		take_records(l, chunk);
		break;
	default:
		r->unknown_chunks += h->flags & CHUNK_MUST_UNDERSTAND;
	}
}

static int compare_chunks(const void *left, const void *right)
{
	const struct chunk_ref *a = left, *b = right;

	return a->min_time != b->min_time ? COMPARE(a->min_time, b->min_time)
					  : COMPARE(a->offset, b->offset);
}

static int compare_gaps(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->end, b->end);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct gap *)a)->start, ((const struct gap *)b)->start);
}

static void unite_gaps(struct recording *r)
{
	size_t kept = 0;

	array_for_each (gap, &r->gaps) {
		if (gap->kind == GAP_SAMPLES)
			*array_push(&r->paused) =
				(struct gap){ .start = gap->start, .end = gap->end };
	}
	array_sort(&r->paused, compare_starts);
	array_for_each (gap, &r->paused) {
		struct gap *last = kept ? &r->paused.items[kept - 1] : NULL;

		if (last && gap->start <= last->end)
			last->end = MAX(last->end, gap->end);
		else
			r->paused.items[kept++] = *gap;
	}
	r->paused.len = kept;
}

/* After this, every event index is in range and every event has a name. */
static void settle(struct loader *l)
{
	struct recording *r = l->r;
	uint64_t expected = r->status.finished ? r->status.chunks + 1 : 0;
	size_t kept = 0;

	r->layouts = meta_layouts(&r->meta);
	array_for_each (e, &r->meta.events) {
		if (!e->name)
			e->name = xstrdup("unnamed");
		r->has_completions |= e->role == ROLE_COMPLETION;
	}
	array_for_each (account, &r->accounts) {
		if (account->ledger.event < r->meta.events.len)
			r->accounts.items[kept++] = *account;
	}
	r->accounts.len = kept;
	array_sort(&r->chunks, compare_chunks);
	array_sort(&r->gaps, compare_gaps);
	unite_gaps(r);
	/* One run of bad bytes may hide several chunks, and a clean cut leaves no bad bytes. */
	r->damaged_chunks += MAX(l->scan.damaged_chunks, expected - MIN(expected, l->own_chunks));
	r->skipped_bytes = l->scan.skipped_bytes;
	r->file_bytes = l->scan.offset;
	if (r->status.finished)
		r->end_time = r->status.now.time;
}

static int explain_emptiness(const struct loader *l, struct error *err)
{
	const char *name = l->r->name;

	if (l->scan.later_version)
		return fail(err,
			    "'%s' was written by a later umrec, in a format that this one does not "
			    "know. Upgrade umrec.",
			    name);
	if (l->own_chunks)
		return fail(err,
			    "'%s' is damaged: no copy of its metadata is left, and its records "
			    "cannot be decoded without it.",
			    name);
	if (!l->scan.offset)
		return fail(
			err,
			"'%s' is empty, so it is not a recording. Make one with `umrec record`.",
			name);
	return fail(err,
		    "'%s' is not a umrec recording, or is cut within its first chunk. Make one "
		    "with `umrec record`.",
		    name);
}

static int load(struct recording *r, struct error *err)
{
	struct loader l = { .r = r, .scan.fd = r->fd };
	struct found_chunk chunk;
	int rc;

	while ((rc = scan_next(&l.scan, &chunk)) > 0)
		take_chunk(&l, &chunk);
	if (rc == -EISDIR)
		rc = fail(
			err,
			"'%s' is a directory, and not one from perf record --threads. Name a file.",
			r->name);
	else if (rc)
		rc = fail(err, "cannot read '%s': %s.", r->name, strerror(-rc));
	else if (!r->meta.events.len)
		rc = explain_emptiness(&l, err);
	else
		settle(&l);
	scan_fini(&l.scan);
	map_free(&l.accounts);
	buffer_free(&l.unpacked);
	return rc;
}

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
		return load(r, err);
	if (perf_data_import(r->fd, r->name, &import, err))
		return -1;
	close(r->fd);
	r->fd = import.fd;
	if (load(r, err))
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
	free(r->layouts);
	free(r->name);
	free(r);
}

bool recording_is_complete(const struct recording *r)
{
	return r->status.finished && !r->damaged_chunks && !r->unknown_chunks;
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

static bool search_gaps(const struct gap_list *gaps, uint32_t cpu, uint64_t from, uint64_t to)
{
	struct gap key = { .kind = GAP_SAMPLES, .cpu = cpu, .end = from };
	size_t low = 0, high = gaps->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_gaps(&gaps->items[middle], &key) <= 0)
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
	struct loader l = { .r = r };
	struct buffer scratch = { 0 };
	struct found_chunk chunk;

	array_for_each (ref, &r->symbol_chunks) {
		struct symbol_block block = { 0 };

		if (!read_chunk(r, ref, &scratch, &chunk))
			r->damaged_chunks++;
		else if (decode_object(&l, &chunk, symbol_block_schema, &block))
			take(context, &block);
		schema_free(symbol_block_schema, &block);
	}
	buffer_free(&l.unpacked);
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

bool recording_next(struct recording *r, struct decoder *decoder, struct decoded *out)
{
	int rc = decoder_next(decoder, out);

	if (rc < 0)
		r->damaged_chunks++;
	return rc > 0;
}
