#include "export/export.h"

#include <sys/mman.h>

#include "base/units.h"
#include "read/file/merge.h"
#include "read/file/perfdata/layout.h"
#include "read/ledger/ledger.h"
#include "read/timeline.h"
#include "symbols/listing.h"

/* perf sorts what lies between two of its marks, so they bound its memory. */
#define ROUND_BYTES (4 * MIB)

/* perf 6.1 refuses attributes larger than it knows. */
#define ATTR_BYTES 128
#define STRING_ALIGN 64

#define DROPPED_FIELDS (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)
#define COMMON_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct exporter {
	FILE *out;
	const struct analysis *a;
	const struct recording *r;
	const struct filter *filter;
	ARRAY(struct event) events; /* as exported; the names are borrowed */
	uint64_t ids[MAX_EVENTS];   /* by the recording's event; 0 for one that is left out */
	struct sample_layout trailer;
	bool with_cpu;
	struct buffer record;
	uint64_t round_bytes;
	struct ledger ledger;
	uint64_t lost,
		lost_written; /* in the gaps so far: of all events, and of the exported ones */
};

static void choose_events(struct exporter *x)
{
	x->with_cpu = true;
	array_for_each (chunk, &x->r->chunks)
		x->with_cpu &= chunk->kind != CHUNK_SAMPLES || chunk->stream != STREAM_NO_CPU;
	for (size_t i = 0; i < x->r->meta.events.len; i++) {
		struct event e = x->r->meta.events.items[i];

		if (e.role != ROLE_SAMPLES || !x->filter->event_wanted[i])
			continue;
		e.attr.size = ATTR_BYTES;
		e.attr.sample_id_all = 1;
		e.attr.sample_type &= ~(uint64_t)(DROPPED_FIELDS | PERF_SAMPLE_CPU);
		e.attr.sample_type |= COMMON_FIELDS | (x->with_cpu ? PERF_SAMPLE_CPU : 0);
		/* perf refuses a tracepoint whose format is not in the file. */
		if (e.attr.type == PERF_TYPE_TRACEPOINT)
			e.attr.type = PERF_TYPE_RAW;
		*array_push(&x->events) = e;
		x->ids[i] = x->events.len;
	}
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

	if (x->record.len > UINT16_MAX)
		return;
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

/* perf expects what came from /proc first, and without a time. */
static void put_snapshot(struct exporter *x)
{
	struct merge *merge = merge_open(x->a->r, KIND_BIT(CHUNK_SNAPSHOT), 0, UINT64_MAX);
	struct item item;

	for (struct merged m; merge_next(merge, &m);) {
		if (item_init(&item, x->r, m.chunk, &m.decoded) && item.type == ITEM_SIDEBAND &&
		    item.record->type != PERF_RECORD_FORK)
			put_other(x, item.record, &x->r->layouts[item.event], 0, item.cpu);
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
		else if (item->type == ITEM_SAMPLE && !item->rejected && x->ids[item->event])
			put_sample(x, item);
		else if (item->type == ITEM_SIDEBAND && !item->from_proc &&
			 item->time <= x->filter->times.last)
			put_other(x, item->record, &x->r->layouts[item->event], item->time,
				  item->cpu);
	}
	timeline_close(t);
	resolver_free(&resolver);
	put_losses(x);
	/* Without any data, perf would take the file for an unfinished one. */
	begin_record(x, USER_RECORD_FINISHED_ROUND, 0);
	end_record(x);
}

static void put_u32(struct buffer *b, uint32_t value)
{
	buffer_append(b, &value, sizeof(value));
}

static void put_string(struct buffer *b, const char *text)
{
	size_t len = text ? strlen(text) : 0,
	       padded = (len + STRING_ALIGN) / STRING_ALIGN * STRING_ALIGN;

	put_u32(b, padded);
	memset(buffer_reserve(b, padded), 0, padded);
	buffer_append(b, text, len);
	b->len += padded - len;
}

static void put_attr(struct buffer *b, const struct event *e)
{
	uint8_t bytes[ATTR_BYTES] = { 0 };

	memcpy(bytes, &e->attr, MIN(sizeof(e->attr), sizeof(bytes)));
	buffer_append(b, bytes, sizeof(bytes));
}

static void put_feature(const struct exporter *x, enum perf_feature feature, struct buffer *b)
{
	const struct meta *meta = &x->r->meta;
	uint32_t cpus = 1;

	if (feature == FEATURE_NRCPUS) {
		array_for_each (cpu, &meta->cpus)
			cpus = MAX(cpus, cpu->cpu + 1);
		put_u32(b, cpus);
		put_u32(b, cpus);
	} else if (feature == FEATURE_EVENT_DESC) {
		put_u32(b, x->events.len);
		put_u32(b, ATTR_BYTES);
		array_for_each (e, &x->events) {
			put_attr(b, e);
			put_u32(b, 1);
			put_string(b, e->name);
			put_word(b, e - x->events.items + 1);
		}
	} else {
		put_string(b, feature == FEATURE_HOSTNAME ? meta->hostname
			      : feature == FEATURE_ARCH	  ? meta->machine
							  : meta->kernel);
	}
}

static void put_features(const struct exporter *x, struct perf_header *header)
{
	static const enum perf_feature features[] = { FEATURE_HOSTNAME, FEATURE_OSRELEASE,
						      FEATURE_ARCH, FEATURE_NRCPUS,
						      FEATURE_EVENT_DESC };
	struct perf_section table[ARRAY_LEN(features)];
	uint64_t start = header->data.offset + header->data.size + sizeof(table);
	struct buffer b = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(features); i++) {
		table[i].offset = start + b.len;
		put_feature(x, features[i], &b);
		table[i].size = start + b.len - table[i].offset;
		header->features[0] |= 1ULL << features[i];
	}
	fwrite(table, 1, sizeof(table), x->out);
	fwrite(b.data, 1, b.len, x->out);
	buffer_free(&b);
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
		put_attr(&start, e);
		put_word(&start, sizeof(header) + (e - x.events.items) * sizeof(uint64_t));
		put_word(&start, sizeof(uint64_t));
	}
	fwrite(start.data, 1, start.len, out);
	put_data(&x);
	header.data = (struct perf_section){ start.len, ftello(out) - start.len };
	put_features(&x, &header);
	fseeko(out, 0, SEEK_SET);
	fwrite(&header, 1, sizeof(header), out);
	buffer_free(&start);
	buffer_free(&x.record);
	array_free(&x.events);
	ledger_free(&x.ledger);
	return 0;
}
