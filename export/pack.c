#include "export/pack.h"

#include "base/units.h"
#include "read/file/merge.h"
#include "read/file/scan.h"
#include "read/sample/resolver.h"
#include "symbols/store.h"
#include "writer/file_writer.h"

#define ZSTD_LEVEL 9
#define CHUNK_BYTES (256 * KIB)

#define DROPPED_FIELDS                                                                             \
	(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_AUX)

struct packing {
	const struct analysis *a;
	struct meta meta; /* shares everything but its events with the original */
	struct sample_layout *layouts;
	struct file_writer out;
	struct resolver resolver;
	struct map codes;    /* by code, to a struct code_hits */
	struct map encoders; /* by stream */
	struct buffer record;
};

struct code_hits {
	struct hit_code code;
	struct map seen;
};

static void note_location(struct packing *p, const struct location *l)
{
	struct code_hits *hits =
		l->code ? map_find_or_add(&p->codes, (uintptr_t)l->code, sizeof(*hits)) : NULL;

	if (!hits || map_get(&hits->seen, l->offset))
		return;
	if (!hits->code.path)
		hits->code = resolver_describe_code(&p->resolver, l);
	map_put(&hits->seen, l->offset, 1);
	*array_push(&hits->code.offsets) = l->offset;
}

static void put_words(struct buffer *b, const record_word *from, const record_word *to)
{
	buffer_append(b, from, (to - from) * sizeof(*from));
}

/* Each address that is no return address follows a mark, as the first of a context does. */
static void put_chain(struct packing *p)
{
	size_t count_at = p->record.len;
	uint64_t count = 0;

	buffer_append(&p->record, &count, sizeof(count));
	array_for_each (l, &p->resolver.stack) {
		uint64_t words[] = { l->kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER,
				     l->mark ? l->mark : l->ip };

		put_words(&p->record, words + l->is_return, words + 2);
		count += 2 - l->is_return;
	}
	memcpy(p->record.data + count_at, &count, sizeof(count));
}

static const struct perf_event_header *rewrite(struct packing *p, const struct item *item)
{
	const record_word *words = (const record_word *)item->record;
	const struct sample_parts *at = &item->sample.parts;
	uint16_t size;

	p->record.len = 0;
	put_words(&p->record, words, words + at->chain);
	if (p->layouts[item->event].type & PERF_SAMPLE_CALLCHAIN)
		put_chain(p);
	put_words(&p->record, words + at->after_chain, words + at->user_regs);
	put_words(&p->record, words + at->after_stack, words + at->intr_regs);
	put_words(&p->record, words + at->after_intr_regs, words + at->aux);
	size = p->record.len;
	memcpy(p->record.data + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return p->record.len == size ? (const void *)p->record.data : NULL;
}

static const struct perf_event_header *pack_sample(struct packing *p, const struct item *item)
{
	struct location own;

	resolver_enter(&p->resolver, item);
	resolver_unwind(&p->resolver, item);
	own = resolver_locate_sample(&p->resolver, item);
	note_location(p, &own);
	array_for_each (l, &p->resolver.stack)
		note_location(p, l);
	for (size_t i = 0; i < item->sample.branch_count; i++) {
		own = resolver_locate_branch(&p->resolver, item->sample.branches[i].from);
		note_location(p, &own);
		own = resolver_locate_branch(&p->resolver, item->sample.branches[i].to);
		note_location(p, &own);
	}
	return p->a->r->layouts[item->event].type & DROPPED_FIELDS ? rewrite(p, item)
								   : item->record;
}

static struct encoder *encoder_of(struct packing *p, uint32_t stream)
{
	struct encoder_options options = { .layouts = p->layouts,
					   .stack_tree = event_list_has_stack_tree(&p->meta.events),
					   .event_count = p->meta.events.len,
					   .kind = CHUNK_SAMPLES,
					   .stream = stream,
					   .chunk_bytes = CHUNK_BYTES };
	struct encoder *known = map_get_ptr(&p->encoders, stream);

	return known ? known : map_put_ptr(&p->encoders, stream, encoder_new(&options));
}

static void pack_chunk(struct packing *p, const struct chunk_ref *chunk, struct decoder *decoder)
{
	struct encoder *encoder = encoder_of(p, chunk->stream);
	struct decoded decoded;
	struct item item;

	while (recording_next(p->a->r, decoder, &decoded)) {
		if (decoded.record->type == PERF_RECORD_SAMPLE)
			decoded.record = item_init(&item, p->a->r, chunk, &decoded)
						 ? pack_sample(p, &item)
						 : NULL;
		if (decoded.record &&
		    encoder_add(encoder, decoded.event, decoded.record, decoded.time))
			file_writer_flush(&p->out, encoder);
	}
}

static void pack_samples(struct packing *p)
{
	struct recording *r = p->a->r;
	struct decoder *decoder = decoder_new(r->layouts, r->meta.events.len);
	struct buffer scratch = { 0 };
	struct chunk_header header;

	array_for_each (chunk, &r->chunks) {
		progress("unwinding %s: %s", r->name,
			 format_percent(chunk - r->chunks.items, r->chunks.len).text);
		if (!p->out.error && chunk->kind == CHUNK_SAMPLES &&
		    recording_load(r, chunk, decoder, &scratch, &header))
			pack_chunk(p, chunk, decoder);
	}
	map_for_each (slot, &p->encoders) {
		file_writer_flush(&p->out, slot->ptr);
		encoder_free(slot->ptr);
	}
	map_free(&p->encoders);
	decoder_free(decoder);
	buffer_free(&scratch);
}

/* Kinds that this umrec does not know are left behind: they might hold anything. */
static void copy_chunks(struct packing *p)
{
	struct scan scan = { .fd = p->a->r->fd };
	struct map wanted = { 0 };
	struct found_chunk chunk;

	array_for_each (ref, &p->a->r->chunks)
		map_put(&wanted, ref->offset, 1);
	while (scan_next(&scan, &chunk) > 0) {
		int kind = chunk.header.kind;

		if (chunk.header.recording == p->a->r->id &&
		    (!(chunk.header.flags & CHUNK_CARRIED) || map_get(&wanted, chunk.offset)) &&
		    (kind == CHUNK_SIDEBAND || kind == CHUNK_SNAPSHOT || kind == CHUNK_LEDGER ||
		     kind == CHUNK_CLIENT || kind == CHUNK_CLIENT_LEDGER))
			file_writer_copy(&p->out, chunk.bytes,
					 chunk.header.header_bytes + chunk.header.payload_bytes);
	}
	scan_fini(&scan);
	map_free(&wanted);
}

static void note_client_code(struct packing *p)
{
	struct merge *merge = merge_open(p->a->r, KIND_BIT(CHUNK_CLIENT), 0, UINT64_MAX);

	for (struct merged m; merge_next(merge, &m);) {
		struct location own;

		resolver_enter_thread(&p->resolver, m.client->pid, m.client->tid, m.client->time);
		resolver_take_frames(&p->resolver, m.client);
		array_for_each (l, &p->resolver.stack)
			note_location(p, l);
		if (m.client->type != CLIENT_UM || m.client->um.kind != UM_CPU_FAULT)
			continue;
		own = resolver_locate(&p->resolver, m.client->um.value);
		note_location(p, &own);
	}
	merge_close(merge);
}

static bool put_block(void *out, const struct symbol_block *block)
{
	file_writer_put(out, CHUNK_SYMBOLS, STREAM_NO_CPU, symbol_block_schema, block);
	return true;
}

static void store_symbols(struct packing *p)
{
	map_for_each (slot, &p->codes) {
		struct code_hits *hits = slot->ptr;

		progress("naming addresses in %s", hits->code.path);
		hits->code.with_globals = true;
		symbols_store(p->a->symbolizer, &hits->code, DETAIL_SOURCE, put_block, &p->out);
		free(hits->code.path);
		array_free(&hits->code.offsets);
		map_free(&hits->seen);
	}
	map_free_values(&p->codes);
}

static void drop_fields(struct meta *meta)
{
	meta->events.items =
		xmemdup(meta->events.items, meta->events.len * sizeof(*meta->events.items));
	array_for_each (e, &meta->events) {
		if (e->attr.sample_type & PERF_SAMPLE_STACK_USER)
			e->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		e->attr.sample_type &= ~(uint64_t)DROPPED_FIELDS;
		e->attr.sample_regs_user = e->attr.sample_regs_intr = e->attr.sample_stack_user = 0;
		e->attr.exclude_callchain_user = 0;
	}
}

int export_packed(int fd, const struct analysis *a)
{
	struct packing p = { .a = a, .meta = a->r->meta, .resolver.analysis = a };
	struct status status = a->r->status;

	drop_fields(&p.meta);
	p.layouts = meta_layouts(&p.meta);
	file_writer_init(&p.out, fd, a->r->id, ZSTD_LEVEL);
	p.out.pads = true;
	file_writer_put(&p.out, CHUNK_META, STREAM_NO_CPU, meta_schema, &p.meta);
	copy_chunks(&p);
	pack_samples(&p);
	note_client_code(&p);
	store_symbols(&p);
	progress_clear();
	file_writer_put(&p.out, CHUNK_META, STREAM_NO_CPU, meta_schema, &p.meta);
	/* What was damaged in the original is still missing, and the copy must say so. */
	status.chunks = p.out.chunks + a->r->damaged_chunks + a->r->unknown_chunks;
	file_writer_put(&p.out, CHUNK_STATUS, STREAM_NO_CPU, status_schema, &status);
	file_writer_fini(&p.out);
	resolver_free(&p.resolver);
	buffer_free(&p.record);
	free(p.layouts);
	free(p.meta.events.items);
	return p.out.error;
}
