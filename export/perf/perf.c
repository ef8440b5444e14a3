#include "export/export.h"

#include <sys/mman.h>

#include "base/units.h"
#include "events/chain.h"
#include "export/perf/features.h"
#include "export/perf/segments.h"
#include "read/file/merge.h"
#include "read/ledger/ledger.h"
#include "read/timeline.h"
#include "symbols/listing.h"

/* perf sorts what lies between two of its marks, so they bound its memory. */
#define ROUND_BYTES (4 * MIB)

#define MAX_RECORD_BYTES (UINT16_MAX & ~7)

#define DROPPED_FIELDS (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)
#define COMMON_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct exporter {
	FILE *out;
	const struct analysis *a;
	const struct recording *r;
	const struct filter *filter;
	struct event_list events; /* as exported; the names are borrowed */
	uint64_t ids[MAX_EVENTS]; /* by the recording's event; 0 for one that is left out */
	struct sample_layout trailer;
	bool with_cpu;
	bool derives_mappings; /* perf will unwind stack dumps, and no data mappings were recorded
				*/
	struct segments segments;
	const struct item *mapping; /* whose neighbours are being derived */
	uint64_t too_large;	    /* records that perf.data cannot hold */
	struct buffer record;
	uint64_t round_bytes;
	struct ledger ledger;
	uint64_t lost,
		lost_written; /* in the gaps so far: of all events, and of the exported ones */
};

static void choose_events(struct exporter *x)
{
	bool has_dumps = false, has_data_mappings = false;

	x->with_cpu = true;
	array_for_each (chunk, &x->r->chunks)
		x->with_cpu &= chunk->kind != CHUNK_SAMPLES || chunk->stream != STREAM_NO_CPU;
	for (size_t i = 0; i < x->r->meta.events.len; i++) {
		struct event e = x->r->meta.events.items[i];

		has_dumps |= !!(e.attr.sample_type & PERF_SAMPLE_STACK_USER);
		has_data_mappings |= e.attr.mmap_data;
		if ((e.role != ROLE_SAMPLES && e.role != ROLE_SCHEDULING) ||
		    !x->filter->event_wanted[i])
			continue;
		e.attr.size = ATTR_BYTES;
		e.attr.sample_id_all = 1;
		e.attr.sample_type &= ~(uint64_t)(DROPPED_FIELDS | PERF_SAMPLE_CPU);
		e.attr.sample_type |= COMMON_FIELDS | (x->with_cpu ? PERF_SAMPLE_CPU : 0);
		/* perf refuses a tracepoint whose format is not in the file. */
		if (e.attr.type == PERF_TYPE_TRACEPOINT && !e.format)
			e.attr.type = PERF_TYPE_RAW;
		*array_push(&x->events) = e;
		x->ids[i] = x->events.len;
	}
	x->derives_mappings = has_dumps && !has_data_mappings;
	sample_layout_init(
		&x->trailer,
		&(struct perf_event_attr){ .sample_id_all = 1,
					   .sample_type = COMMON_FIELDS |
							  (x->with_cpu ? PERF_SAMPLE_CPU : 0) },
		-1);
}

static void put_word(struct buffer *b, uint64_t word)
{
	buffer_append(b, &word, sizeof(word));
}

static void begin_record(struct exporter *x, uint32_t type, uint16_t misc)
{
	x->record.len = 0;
	put_word(&x->record, type | (uint64_t)misc << 32);
}

static void end_record(struct exporter *x)
{
	static const struct perf_event_header round = { USER_RECORD_FINISHED_ROUND, 0,
							sizeof(round) };
	uint16_t size = x->record.len;

	if (x->record.len > UINT16_MAX) {
		x->too_large++;
		return;
	}
	memcpy(x->record.data + offsetof(struct perf_event_header, size), &size, sizeof(size));
	fwrite_unlocked(x->record.data, 1, size, x->out);
	x->round_bytes += size;
	if (x->round_bytes >= ROUND_BYTES) {
		fwrite_unlocked(&round, 1, sizeof(round), x->out);
		x->round_bytes = 0;
	}
}

static void end_with_trailer(struct exporter *x, uint64_t task, uint64_t time, uint32_t cpu,
			     uint64_t id)
{
	put_word(&x->record, task);
	put_word(&x->record, time);
	if (x->with_cpu)
		put_word(&x->record, cpu == STREAM_NO_CPU ? 0 : cpu);
	put_word(&x->record, id);
	end_record(x);
}

/* The added fields can take a record past its limit. As in the kernel, its stack dump then gives
 * way. */
static void trim_dump(struct exporter *x, const struct item *item)
{
	const struct sample *s = &item->sample;
	size_t excess = x->record.len - MIN(x->record.len, MAX_RECORD_BYTES);
	size_t after = item->record->size - (s->parts.after_stack - 1) * sizeof(record_word);
	record_word *used;

	if (!excess || s->stack_size <= excess)
		return;
	used = (record_word *)(x->record.data + x->record.len - after);
	*used = MIN(*used, s->stack_size - excess);
	used[-1 - (ptrdiff_t)(s->stack_size / sizeof(*used))] -= excess;
	memmove((uint8_t *)used - excess, used, after);
	x->record.len -= excess;
}

/* perf discards a whole call chain that has a mark which it does not know. */
static void drop_chain_mark(struct exporter *x, const struct item *item)
{
	const struct sample *s = &item->sample;
	uint64_t last = s->chain_len ? s->chain[s->chain_len - 1] : 0;
	size_t after = item->record->size - s->parts.after_chain * sizeof(record_word);
	record_word *end;

	if (last != CHAIN_CUT && last != CHAIN_MISSING)
		return;
	end = (record_word *)(x->record.data + x->record.len - after);
	end[-1 - (ptrdiff_t)s->chain_len]--;
	memmove(end - 1, end, after);
	x->record.len -= sizeof(*end);
}

static void put_sample(struct exporter *x, const struct item *item)
{
	const struct sample_layout *layout = &x->r->layouts[item->event];
	const struct sample *s = &item->sample;
	size_t head_bytes = layout->head_words * sizeof(record_word);

	begin_record(x, PERF_RECORD_SAMPLE, item->record->misc);
	put_word(&x->record, x->ids[item->event]);
	put_word(&x->record, s->ip);
	put_word(&x->record, s->pid | (uint64_t)s->tid << 32);
	put_word(&x->record, item->time);
	if (layout->addr_at)
		put_word(&x->record, s->addr);
	if (x->with_cpu)
		put_word(&x->record, item->cpu);
	if (layout->period_at)
		put_word(&x->record, s->period);
	buffer_append(&x->record, (const uint8_t *)item->record + head_bytes,
		      item->record->size - head_bytes);
	drop_chain_mark(x, item);
	trim_dump(x, item);
	end_record(x);
}

/* Copies a record that is no sample, with the trailer that all exported events share. */
static void put_other(struct exporter *x, const struct perf_event_header *record,
		      const struct sample_layout *layout, uint64_t time, uint32_t cpu)
{
	size_t trailer_bytes = layout->trailer_words * sizeof(record_word);

	if (record->size < sizeof(*record) + trailer_bytes)
		return;
	begin_record(x, record->type, record->misc);
	buffer_append(&x->record, record + 1, record->size - sizeof(*record) - trailer_bytes);
	end_with_trailer(x, record_trailer(record, layout->trailer_tid), time, cpu, 1);
}

/* perf expects what came from /proc without a time. */
static uint64_t time_of(const struct item *item)
{
	return item->from_proc ? 0 : item->time;
}

static void put_derived(void *exporter, const struct sideband *data)
{
	struct exporter *x = exporter;
	record_word words[SIDEBAND_MAX_BYTES / 8];

	put_other(x, sideband_build(data, &x->trailer, 0, words), &x->trailer, time_of(x->mapping),
		  x->mapping->cpu);
}

static void put_sideband(struct exporter *x, const struct item *item)
{
	struct sideband s;

	x->mapping = item;
	if (x->derives_mappings && sideband_parse(item->record, &s) && s.type == PERF_RECORD_MMAP2)
		segments_derive(&x->segments, &s, put_derived, x);
	put_other(x, item->record, &x->r->layouts[item->event], time_of(item), item->cpu);
}

static void put_kernel_mapping(struct exporter *x)
{
	record_word words[SIDEBAND_MAX_BYTES / 8];
	struct kallsyms kallsyms = { 0 };
	uint64_t text =
		x->a->same_kernel && !x->r->meta.imported ? kallsyms_text_start(&kallsyms) : 0;
	/* perf takes the offset as the address of the symbol that ends the name. */
	struct sideband m = { .type = PERF_RECORD_MMAP2,
			      .pid = UINT32_MAX,
			      .name = KERNEL_PATH "_stext",
			      .kernel = true,
			      .start = text,
			      .len = UINT64_MAX - text,
			      .offset = text,
			      .prot = PROT_READ | PROT_EXEC };

	kallsyms_free(&kallsyms);
	if (text)
		put_other(x, sideband_build(&m, &x->trailer, 0, words), &x->trailer, 0, 0);
}

/* A gap does not say which events lost, so they share it as they share the whole loss. */
static double share_of_loss(const struct exporter *x, size_t event)
{
	uint64_t lost = x->ledger.events.items[event].sum.lost;

	if (lost == UNKNOWN)
		return (double)x->ledger.events.items[event].sum.samples /
		       (double)MAX(x->ledger.samples, 1);
	return (double)lost / (double)MAX(x->ledger.lost_samples, 1);
}

static void put_gap(struct exporter *x, const struct gap *gap)
{
	double share = 0;
	uint64_t lost;

	if (gap->kind != GAP_SAMPLES || !filter_takes_time(x->filter, gap->start, gap->end))
		return;
	for (size_t i = 0; i < x->r->meta.events.len; i++)
		share += x->ids[i] ? share_of_loss(x, i) : 0;
	x->lost += gap->lost;
	lost = (uint64_t)MIN(share * (double)x->lost + 0.5, 0x1p63) - x->lost_written;
	x->lost_written += lost;
	begin_record(x, PERF_RECORD_LOST, 0);
	put_word(&x->record, 1);
	put_word(&x->record, lost);
	end_with_trailer(x, 0, gap->end, gap->cpu, 1);
}

/* As perf does when it ends: each event's loss, without a time. */
static void put_losses(struct exporter *x)
{
	for (size_t i = 0; x->lost && i < x->r->meta.events.len; i++) {
		if (!x->ids[i])
			continue;
		begin_record(x, PERF_RECORD_LOST_SAMPLES, 0);
		put_word(&x->record, (uint64_t)(share_of_loss(x, i) * (double)x->lost + 0.5));
		end_with_trailer(x, 0, 0, 0, x->ids[i]);
	}
}

/* perf expects what came from /proc before all else. */
static void put_snapshot(struct exporter *x)
{
	struct merge *merge = merge_open(x->a->r, KIND_BIT(CHUNK_SNAPSHOT), 0, UINT64_MAX);
	struct item item;

	for (struct merged m; merge_next(merge, &m);) {
		if (item_init(&item, x->r, m.chunk, &m.decoded) && item.type == ITEM_SIDEBAND &&
		    item.record->type != PERF_RECORD_FORK)
			put_sideband(x, &item);
	}
	merge_close(merge);
}

static void put_data(struct exporter *x)
{
	struct resolver resolver = { x->a };
	struct timeline *t = timeline_open(&resolver, x->filter, WANT_REJECTED | WANT_WHOLE);

	put_kernel_mapping(x);
	put_snapshot(x);
	for (const struct item *item; !ferror_unlocked(x->out) && (item = timeline_next(t));) {
		if (item->gap)
			put_gap(x, item->gap);
		else if (item_is_sampled(item) && !item->rejected && x->ids[item->event])
			put_sample(x, item);
		else if (item->type == ITEM_SIDEBAND
				 ? !item->from_proc && item->time <= x->filter->times.last
				 : item->type == ITEM_OTHER && !item->rejected &&
					   record_is_switch(item->record))
			put_sideband(x, item);
	}
	timeline_close(t);
	resolver_free(&resolver);
	put_losses(x);
	/* Without any data, perf would take the file for an unfinished one. */
	begin_record(x, USER_RECORD_FINISHED_ROUND, 0);
	end_record(x);
}

static void warn_of_omissions(const struct exporter *x)
{
	if (x->too_large)
		warning("left out %s record%s that would pass perf.data's limit of 64 KiB.",
			format_count(x->too_large).text, plural(x->too_large));
	if (x->segments.unreadable)
		warning("cannot read %zu mapped file%s, such as '%s', so perf will not unwind "
			"through %s. Export where they are, or record with -d.",
			x->segments.unreadable, plural(x->segments.unreadable),
			x->segments.first_unreadable, x->segments.unreadable == 1 ? "it" : "them");
}

int export_perf(const struct export_job *job, struct error *err)
{
	const struct analysis *a = job->analysis;
	FILE *out = job->out;
	struct exporter x = { .out = out, .a = a, .r = a->r, .filter = job->filter };
	struct perf_header header = { .size = sizeof(header),
				      .attr_size = ATTR_BYTES + sizeof(struct perf_section) };
	struct buffer start = { 0 };

	(void)err;
	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	choose_events(&x);
	ledger_make(&x.ledger, a->r);
	buffer_append(&start, &header, sizeof(header));
	for (size_t i = 0; i < x.events.len; i++)
		put_word(&start, i + 1);
	header.attrs = (struct perf_section){ start.len, x.events.len * header.attr_size };
	array_for_each (e, &x.events) {
		features_put_attr(&start, e);
		put_word(&start, sizeof(header) + (e - x.events.items) * sizeof(uint64_t));
		put_word(&start, sizeof(uint64_t));
	}
	fwrite(start.data, 1, start.len, out);
	put_data(&x);
	header.data = (struct perf_section){ start.len, ftello(out) - start.len };
	features_write(out, &header, a->r, &x.events);
	fseeko(out, 0, SEEK_SET);
	fwrite(&header, 1, sizeof(header), out);
	warn_of_omissions(&x);
	segments_free(&x.segments);
	buffer_free(&start);
	buffer_free(&x.record);
	array_free(&x.events);
	ledger_free(&x.ledger);
	return 0;
}
