#include "read/file/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/units.h"
#include "format/spans.h"
#include "read/file/merge.h"
#include "read/file/scan.h"

struct loader {
	struct recording *r;
	struct scan scan;
	uint64_t own_chunks;
	uint32_t part;		      /* the latest */
	bool in_foreign_part;	      /* one that does not follow it */
	bool repeats;		      /* that one has been read already */
	uint64_t base;		      /* of the present file */
	uint64_t chunks_before_part;  /* that were found */
	uint64_t missing_before_part; /* and that were not */
	uint64_t cpu_before_part;
	struct damage {
		uint64_t chunks, bytes;
	} at_status[2];	     /* the scan's, at the last two */
	struct map accounts; /* CPU and event, to an index plus one */
	struct map clients;  /* by id, likewise */
	struct buffer unpacked;
};

/* NULL for an event that cannot exist, and past the limit. */
static struct account *account_for(struct loader *l, uint32_t cpu, uint32_t event)
{
	uint64_t key = (uint64_t)cpu << 32 | event;

	if (!map_get(&l->accounts, key)) {
		if (event >= MAX_EVENTS || !limits_charge(&l->r->limits, LIMIT_ACCOUNTS, 1))
			return NULL;
		*array_push(&l->r->accounts) =
			(struct account){ .cpu = cpu, .ledger.event = event };
		map_put(&l->accounts, key, l->r->accounts.len);
	}
	return &l->r->accounts.items[map_get(&l->accounts, key) - 1];
}

static bool decode_object(struct loader *l, const struct found_chunk *chunk,
			  const struct field *schema, void *object)
{
	const struct field *list;

	if (!limits_charge(&l->r->limits, LIMIT_OBJECT_BYTES, chunk->header.decoded_bytes))
		return false;
	if (found_chunk_decode(chunk, &l->unpacked, schema, object))
		return true;
	l->r->damaged_chunks++;
	list = found_chunk_overflow(chunk, &l->unpacked, schema);
	if (list) {
		char *what = xasprintf("%s in one list", list->name);

		limits_refuse(&l->r->limits, what, list->max_items);
		free(what);
	}
	return false;
}

static void take_ledger(struct loader *l, const struct found_chunk *chunk)
{
	struct ledger_chunk ledger = { 0 };

	if (!decode_object(l, chunk, ledger_chunk_schema, &ledger))
		return;
	array_for_each (entry, &ledger.entries) {
		struct account *account = account_for(l, chunk->header.stream, entry->event);

		if (!account)
			continue;
		if (account->final)
			account->earlier = account->ledger;
		account->ledger = *entry;
		ledger_entry_add(&account->ledger, &account->earlier);
		account->final = ledger.final;
	}
	limits_charge(&l->r->limits, LIMIT_GAPS, ledger.gaps.len);
	array_for_each (gap, &ledger.gaps) {
		gap->cpu = chunk->header.stream;
		gap->end = MAX(gap->end, gap->start);
		if (gap->kind <= GAP_OFFLINE)
			*array_push(&l->r->gaps) = *gap;
		else if (gap->kind == GAP_DISABLED)
			*array_push(&l->r->disabled) = *gap;
	}
	schema_free(ledger_chunk_schema, &ledger);
}

static void take_client_ledger(struct loader *l, const struct found_chunk *chunk)
{
	struct client_ledger ledger = { 0 };
	struct recording *r = l->r;

	if (!decode_object(l, chunk, client_ledger_schema, &ledger))
		return;
	array_for_each (account, &ledger.accounts) {
		struct client_account *known;

		if (!map_get(&l->clients, account->id)) {
			limits_charge(&r->limits, LIMIT_CLIENTS, 1);
			array_push(&r->clients);
			map_put(&l->clients, account->id, r->clients.len);
		}
		known = &r->clients.items[map_get(&l->clients, account->id) - 1];
		limits_charge(&r->limits, LIMIT_GAPS,
			      account->gaps.len - MIN(account->gaps.len, known->gaps.len));
		schema_free(client_account_schema, known);
		*known = *account;
		if (client_has_loss(known) || known->gaps.len)
			*array_push(&r->lossy_clients) = known - r->clients.items;
		r->client_types |= account->types;
	}
	array_free(&ledger.accounts);
}

void loader_forget_clients(struct loader *l)
{
	struct recording *r = l->r;

	array_for_each (client, &r->clients) {
		r->limits.used[LIMIT_GAPS] -= MIN(r->limits.used[LIMIT_GAPS], client->gaps.len);
		schema_free(client_account_schema, client);
	}
	r->limits.used[LIMIT_CLIENTS] = r->clients.len = r->lossy_clients.len = 0;
	map_free(&l->clients);
}

static void take_status(struct loader *l, const struct found_chunk *chunk)
{
	struct status status = { 0 };

	if (!decode_object(l, chunk, status_schema, &status))
		return;
	schema_free(status_schema, &l->r->status);
	l->r->status = status;
	l->r->status.recorder_cpu_ns += l->cpu_before_part;
	l->at_status[1] = l->at_status[0];
	l->at_status[0] = (struct damage){ l->scan.damaged_chunks, l->scan.skipped_bytes };
}

/* One run of bad bytes may hide several chunks, and a clean cut leaves no bad bytes. */
static uint64_t missing_in_part(const struct loader *l)
{
	const struct status *status = &l->r->status;
	uint64_t found = l->own_chunks - l->chunks_before_part;

	return status->finished && status->chunks >= found ? status->chunks - found + 1 : 0;
}

static void take_meta(struct loader *l, const struct found_chunk *chunk)
{
	struct recording *r = l->r;
	struct meta meta = { 0 };

	/* The same file again, as after `cat` of it twice. */
	if (!chunk->header.sequence && r->status.finished)
		l->in_foreign_part = true;
	if (r->meta.events.len && !r->meta.part)
		return;
	if (!decode_object(l, chunk, meta_schema, &meta))
		return;
	if (!r->meta.events.len) {
		schema_free(meta_schema, &r->meta);
		r->meta = meta;
		limits_allow(&r->limits, LIMIT_ACCOUNTS, meta.events.len * meta.cpus.len);
		r->parts = 1;
		l->part = meta.part;
		return;
	}
	l->in_foreign_part =
		meta.part != l->part + 1 && (meta.part != l->part || l->in_foreign_part);
	l->repeats = meta.part >= r->meta.part && meta.part <= l->part;
	if (meta.part == l->part + 1) {
		l->missing_before_part += missing_in_part(l) + !r->status.finished;
		l->chunks_before_part = l->own_chunks;
		l->cpu_before_part = r->status.recorder_cpu_ns;
		l->part++;
		r->parts++;
		r->status.finished = false;
	}
	schema_free(meta_schema, &meta);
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
		.kind = h->kind,
		.held_bytes = h->kind == CHUNK_CLIENT ? MIN(client_batch_bytes(h), UINT32_MAX)
						      : DECODER_BYTES + h->decoded_bytes,
	};
}

static void take_records(struct loader *l, const struct found_chunk *chunk)
{
	const struct chunk_header *h = &chunk->header;
	struct limits *limits = &l->r->limits;

	limits_charge(limits, LIMIT_COLUMN_BYTES, h->decoded_bytes);
	limits_charge(limits, LIMIT_RAW_BYTES, h->raw_bytes);
	limits_charge(limits,
		      h->kind == CHUNK_SAMPLES || h->kind == CHUNK_CLIENT ? LIMIT_RECORDS
									  : LIMIT_SIDEBAND,
		      h->records);
	*array_push(&l->r->chunks) = ref_of(chunk);
	l->r->raw_bytes += h->raw_bytes;
	if (h->kind == CHUNK_CLIENT) {
		/* Its counts are by type, so that they are known even if no ledger followed. */
		for (uint32_t i = 0; i < h->count_entries; i++)
			l->r->client_types |=
				1U << chunk_header_count(chunk->bytes, i).event % CLIENT_TYPES;
		return;
	}
	if (h->kind != CHUNK_SAMPLES)
		l->r->sideband_records += h->records;
	for (uint32_t i = 0; i < h->count_entries; i++) {
		struct chunk_count count = chunk_header_count(chunk->bytes, i);
		struct account *account = account_for(l, h->stream, count.event);

		if (account)
			account->readable += count.samples;
	}
}

static void take_chunk(struct loader *l, const struct found_chunk *chunk)
{
	const struct chunk_header *h = &chunk->header;
	struct recording *r = l->r;

	if (!l->own_chunks)
		r->id = h->recording;
	if (h->recording == r->id && h->kind == CHUNK_META)
		take_meta(l, chunk);
	if (h->recording != r->id || l->in_foreign_part) {
		r->foreign_chunks += h->recording != r->id || !l->repeats;
		return;
	}
	l->own_chunks++;
	if ((h->flags & CHUNK_CARRIED) && r->parts > 1)
		return;
	if (h->kind != CHUNK_CLIENT) /* a client may date its records ahead */
		r->end_time = MAX(r->end_time, h->max_time);
	switch (h->kind) {
	case CHUNK_META:
		break;
	case CHUNK_LEDGER:
		take_ledger(l, chunk);
		break;
	case CHUNK_STATUS:
		take_status(l, chunk);
		break;
	case CHUNK_SYMBOLS:
		limits_charge(&r->limits, LIMIT_OBJECT_BYTES, h->decoded_bytes);
		*array_push(&r->symbol_chunks) = ref_of(chunk);
		break;
	case CHUNK_CLIENT_LEDGER:
		take_client_ledger(l, chunk);
		break;
	case CHUNK_CLIENT:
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

/* A live recording adds gaps again and again, so only the spans that they can reach are joined. */
static void unite(struct gap_list *all, const struct gap_list *gaps, enum gap_kind kind)
{
	size_t settled = all->len;
	struct gap_list rest;

	array_for_each (gap, gaps) {
		while (gap->kind == kind && settled && all->items[settled - 1].end >= gap->start)
			settled--;
		if (gap->kind == kind)
			spans_add(all, gap->start, gap->end);
	}
	if (settled == all->len)
		return;
	rest = (struct gap_list){ all->items + settled, all->len - settled };
	spans_join(&rest);
	all->len = settled + rest.len;
}

/* After this, every event index is in range and every event has a name. */
void loader_settle(struct loader *l)
{
	struct recording *r = l->r;
	size_t kept = 0;

	if (!r->layouts)
		r->layouts = meta_layouts(&r->meta);
	array_for_each (e, &r->meta.events) {
		if (!e->name)
			e->name = xstrdup("unnamed");
		r->has_completions |= e->role == ROLE_COMPLETION;
	}
	array_for_each (span, &r->disabled) {
		if (span->event <= r->meta.events.len)
			r->disabled.items[kept++] = *span;
	}
	r->disabled.len = kept;
	array_sort(&r->chunks, compare_chunks);
	array_sort(&r->gaps, gap_compare);
	spans_join(&r->disabled);
	unite(&r->lossy, &r->gaps, GAP_SAMPLES);
	unite(&r->any_disabled, &r->disabled, GAP_DISABLED);
}

static void finish_counts(struct loader *l)
{
	struct recording *r = l->r;
	/* Writes finish in any order, so the end of a growing file has holes for a moment. */
	struct damage damage =
		r->is_growing && !r->status.finished
			? l->at_status[1]
			: (struct damage){ l->scan.damaged_chunks, l->scan.skipped_bytes };
	size_t kept = 0;

	array_for_each (account, &r->accounts) {
		if (account->ledger.event < r->meta.events.len)
			r->accounts.items[kept++] = *account;
	}
	r->accounts.len = kept;
	r->damaged_chunks += MAX(damage.chunks, l->missing_before_part + missing_in_part(l));
	r->skipped_bytes = damage.bytes;
	r->file_bytes = l->base + l->scan.offset;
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

struct loader *loader_new(struct recording *r)
{
	struct loader *l = xcalloc(1, sizeof(*l));

	l->r = r;
	l->scan = (struct scan){ .fd = r->fd, .expects_more = true, .limits = &r->limits };
	return l;
}

void loader_free(struct loader *l)
{
	if (!l)
		return;
	scan_fini(&l->scan);
	map_free(&l->accounts);
	map_free(&l->clients);
	buffer_free(&l->unpacked);
	free(l);
}

uint64_t loader_offset(const struct loader *l)
{
	return l->scan.offset;
}

int loader_take_new(struct loader *l)
{
	struct found_chunk chunk;
	int rc;

	while ((rc = scan_next(&l->scan, &chunk)) > 0) {
		if (l->scan.chunks % 8192 == 0 && !l->scan.expects_more)
			progress("checking %s: %s", l->r->name,
				 format_file_size(l->scan.offset).text);
		chunk.offset += l->base;
		take_chunk(l, &chunk);
	}
	return rc;
}

static int take_later(struct loader *l, const char *path)
{
	struct rlimit limit;
	int fd;

	if (!l->r->later_files.len && !getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	l->base += l->scan.offset;
	*array_push(&l->r->later_files) = (struct later_file){ fd, l->base };
	l->in_foreign_part = true; /* until its metadata says otherwise */
	l->scan.fd = fd;
	l->scan.offset = l->scan.window_at = l->scan.window.len = 0;
	return loader_take_new(l);
}

int loader_finish(struct loader *l, struct file_queue *q, struct error *err)
{
	struct recording *r = l->r;
	const char *path;
	int rc;

	l->scan.expects_more = false;
	rc = loader_take_new(l);
	while (!rc && q && (path = file_queue_take_later(q, r->id, l->part))) {
		rc = take_later(l, path);
		free(r->name);
		r->name = xasprintf(rc ? "%s" : "%s and the parts before it", path);
	}
	progress_clear();
	if (rc == -EISDIR)
		return fail(
			err,
			"'%s' is a directory, and not one from perf record --threads. Name a file.",
			r->name);
	if (rc)
		return fail(err, "cannot read '%s': %s.", r->name, strerror(-rc));
	if (limits_check(&r->limits, r->name, err))
		return -1;
	if (!r->meta.events.len)
		return explain_emptiness(l, err);
	loader_settle(l);
	finish_counts(l);
	limits_allow(&r->limits, LIMIT_OVERLAP_BYTES, merge_peak_bytes(r));
	return limits_check(&r->limits, r->name, err);
}
