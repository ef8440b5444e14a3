#include "read/file/merge.h"

/* Real disorder is a few records deep, or for perf.data without CPUs, one round of its rings. */
#define MAX_COPIED_BYTES (256 * MIB)
#define MAX_SPARES 16

/*
 * A heap holds one entry for each open chunk. Its key is the earliest time that the chunk can
 * still give. From a chunk that is in order, records are handed out as they are decoded. From
 * any other, each is copied back into the heap under its own time.
 */
struct entry {
	uint64_t key;
	uint64_t serial; /* of a copy; chunks come after copies, and among them the earlier first */
	struct merged item; /* less its chunk */
	struct chunk_ref chunk;
	struct decoder *decoder;    /* NULL for a copy, which owns its record */
	struct client_batch *batch; /* in place of a decoder */
	size_t next;
	uint64_t disorder_ns;
	size_t copied_bytes; /* with its share of the heap, which may be half empty */
};

struct merge {
	struct recording *r;
	unsigned int kinds, unbounded_kinds;
	uint64_t from, to;
	size_t next_chunk;
	uint64_t round;
	uint64_t copies, copied_bytes;
	ARRAY(struct entry) heap;
	bool top_was_given;
	ARRAY(struct decoder *) spare;
	ARRAY(struct client_batch *) spare_batches;
	struct buffer scratch;
};

static bool before(const struct entry *a, const struct entry *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

static void push(struct merge *m, struct entry entry)
{
	size_t at = m->heap.len;

	array_push(&m->heap);
	for (; at && before(&entry, &m->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		m->heap.items[at] = m->heap.items[(at - 1) / 2];
	m->heap.items[at] = entry;
}

static void sift_top(struct merge *m)
{
	struct entry *heap = m->heap.items;

	for (size_t at = 0, child; (child = 2 * at + 1) < m->heap.len; at = child) {
		struct entry moved;

		child += child + 1 < m->heap.len && before(&heap[child + 1], &heap[child]);
		if (!before(&heap[child], &heap[at]))
			break;
		moved = heap[at];
		heap[at] = heap[child];
		heap[child] = moved;
	}
}

static void free_batch(struct client_batch *batch)
{
	client_batch_free(batch);
	free(batch);
}

static void release(struct merge *m, const struct entry *entry)
{
	if (entry->batch && m->spare_batches.len < MAX_SPARES) {
		*array_push(&m->spare_batches) = entry->batch;
	} else if (entry->batch) {
		free_batch(entry->batch);
	} else if (entry->decoder && m->spare.len < MAX_SPARES) {
		*array_push(&m->spare) = entry->decoder;
	} else if (entry->decoder) {
		decoder_free(entry->decoder);
	} else {
		m->copied_bytes -= entry->copied_bytes;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of the heap's moves */
		free((void *)entry->item.decoded.record);
	}
}

static bool advance(struct merge *m, struct entry *entry)
{
	if (entry->batch && entry->next < entry->batch->sorted.len) {
		entry->item.client = entry->batch->sorted.items[entry->next++];
		entry->key = entry->item.decoded.time = entry->item.client->time;
		return true;
	}
	if (!entry->decoder || !recording_next(m->r, entry->decoder, &entry->item.decoded)) {
		release(m, entry);
		return false;
	}
	entry->key = entry->item.decoded.time - MIN(entry->item.decoded.time, entry->disorder_ns);
	return true;
}

static void advance_top(struct merge *m)
{
	if (!advance(m, &m->heap.items[0]))
		m->heap.items[0] = m->heap.items[--m->heap.len];
	sift_top(m);
}

static void open_chunk(struct merge *m, const struct chunk_ref *ref)
{
	struct entry entry = {
		/* A name or mapping goes before a sample of the same instant. */
		.serial = 1ULL << 63 | (uint64_t)(ref->kind == CHUNK_SAMPLES) << 62 | ref->offset,
		.chunk = *ref,
		.decoder = m->spare.len ? m->spare.items[--m->spare.len]
					: decoder_new(m->r->layouts, m->r->meta.events.len),
	};
	struct chunk_header header;

	if (!recording_load(m->r, ref, entry.decoder, &m->scratch, &header)) {
		release(m, &entry);
		return;
	}
	entry.disorder_ns = header.disorder_ns;
	if (advance(m, &entry))
		push(m, entry);
}

static void open_client_chunk(struct merge *m, const struct chunk_ref *ref)
{
	struct entry entry = {
		.serial = 1ULL << 63 | 1ULL << 61 | ref->offset,
		.chunk = *ref,
		.batch = m->spare_batches.len ? m->spare_batches.items[--m->spare_batches.len]
					      : xcalloc(1, sizeof(*entry.batch)),
	};

	if (!recording_load_batch(m->r, ref, entry.batch, &m->scratch))
		release(m, &entry);
	else if (advance(m, &entry))
		push(m, entry);
}

static void open_due_chunks(struct merge *m)
{
	if (m->round != m->r->rounds) {
		m->round = m->r->rounds;
		m->next_chunk = 0;
	}
	for (; m->next_chunk < m->r->chunks.len; m->next_chunk++) {
		const struct chunk_ref *ref = &m->r->chunks.items[m->next_chunk];

		if ((m->heap.len && ref->min_time > m->heap.items[0].key) ||
		    (m->r->live && ref->min_time >= m->r->horizon))
			return;
		if ((m->kinds & KIND_BIT(ref->kind)) && ref->max_time >= m->from &&
		    (ref->min_time <= m->to || (m->unbounded_kinds & KIND_BIT(ref->kind))))
			(ref->kind == CHUNK_CLIENT ? open_client_chunk : open_chunk)(m, ref);
	}
}

bool merge_next(struct merge *m, struct merged *out)
{
	if (m->top_was_given)
		advance_top(m);
	for (;;) {
		struct entry copy;

		open_due_chunks(m);
		m->top_was_given =
			m->heap.len && (!m->r->live || m->heap.items[0].key < m->r->horizon);
		if (!m->top_was_given)
			return false;
		*out = m->heap.items[0].item;
		out->chunk = &m->heap.items[0].chunk;
		if (!m->heap.items[0].disorder_ns)
			return true;
		if (m->copied_bytes > MAX_COPIED_BYTES) {
			m->r->out_of_order = true;
			return true;
		}
		copy = (struct entry){ out->decoded.time, m->copies++, *out, *out->chunk };
		copy.item.decoded.record = xmemdup(out->decoded.record, out->decoded.record->size);
		copy.copied_bytes = 2 * sizeof(copy) + out->decoded.record->size;
		m->copied_bytes += copy.copied_bytes;
		advance_top(m);
		push(m, copy);
	}
}

struct ending {
	uint64_t time; /* first, for compare_words() */
	uint64_t bytes;
};

static struct ending ending_of(const struct chunk_ref *ref, bool has_dumps)
{
	bool has_shadows = has_dumps && ref->kind == CHUNK_SAMPLES;

	return (struct ending){ MAX(ref->min_time, ref->max_time),
				ref->held_bytes + (has_shadows ? DECODER_SHADOW_BYTES : 0) };
}

uint64_t merge_peak_bytes(const struct recording *r)
{
	struct ending *endings = xcalloc(r->chunks.len, sizeof(*endings)), *next = endings;
	uint64_t held = 0, peak = 0;
	bool has_dumps = false; /* or a stack tree, which takes the same memory */

	array_for_each (e, &r->meta.events)
		has_dumps |= e->unwinds || (e->attr.sample_type & PERF_SAMPLE_STACK_USER);
	for (size_t i = 0; i < r->chunks.len; i++)
		endings[i] = ending_of(&r->chunks.items[i], has_dumps);
	qsort(endings, r->chunks.len, sizeof(*endings), compare_words);
	array_for_each (ref, &r->chunks) {
		for (; next->time < ref->min_time; next++)
			held -= next->bytes;
		held += ending_of(ref, has_dumps).bytes;
		peak = MAX(peak, held);
	}
	free(endings);
	return peak;
}

struct merge *merge_open(struct recording *r, unsigned int kinds, uint64_t from, uint64_t to)
{
	struct merge *m = xcalloc(1, sizeof(*m));

	*m = (struct merge){ .r = r, .kinds = kinds, .from = from, .to = to };
	return m;
}

void merge_end_at(struct merge *m, uint64_t to, unsigned int kinds)
{
	m->to = to;
	m->unbounded_kinds = kinds;
}

void merge_close(struct merge *m)
{
	array_for_each (entry, &m->heap)
		release(m, entry);
	array_for_each (decoder, &m->spare)
		decoder_free(*decoder);
	array_for_each (batch, &m->spare_batches)
		free_batch(*batch);
	array_free(&m->spare_batches);
	array_free(&m->heap);
	array_free(&m->spare);
	buffer_free(&m->scratch);
	free(m);
}
