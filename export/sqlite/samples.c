#include "export/sqlite/samples.h"

#include "events/memory.h"
#include "read/passes/gpu/um.h"

void sample_tables_init(struct sample_tables *t, struct catalog *catalog)
{
	*t = (struct sample_tables){
		.catalog = catalog,
		.sample = database_insert(catalog->db, "samples"),
		.field = database_insert(catalog->db, "sample_fields"),
		.context_switch = database_insert(catalog->db, "switches"),
		.allocation = database_insert(catalog->db, "allocations"),
		.tracepoints.r = catalog->r,
	};
}

void sample_tables_fini(struct sample_tables *t)
{
	tracepoints_free(&t->tracepoints);
}

static void set_fault(struct insert *row, struct catalog *c, const struct item *item)
{
	const struct populated *populated = &item->populated;

	set_text(row, "kind", resolver_kind(&c->resolver, item));
	if (item->completion.known) {
		set_count(row, "latency_ns", item->completion.latency_ns);
		set_count(row, "major", item->completion.major);
	}
	if (c->r->meta.populated && item->awaits_completion) {
		set_count(row, "populated_bytes", populated->source ? populated->bytes : UNKNOWN);
		set_text(row, "populated_source", populated_source_names[populated->source]);
	}
	if (item->fault)
		set_count(row, "fault_id", item->fault->id);
}

static void set_data(struct insert *row, struct catalog *c, const struct item *item)
{
	uint64_t physical =
		item->completion.known ? item->completion.phys_addr : item->sample.phys_addr;

	set_bits(row, "addr", item->sample.addr);
	set_count(row, "object_id", catalog_object(c, item));
	set_count(row, "uncertain", item->uncertain);
	set_count(row, "page_size", item_page_bytes(item) ? item_page_bytes(item) : UNKNOWN);
	set_count(row, "phys_addr", physical ? physical : UNKNOWN);
	set_fault(row, c, item);
}

static void set_access(struct insert *row, const struct sample *s, uint64_t type)
{
	if (type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		set_count(row, "weight", s->weight);
	if (!memory_operation(s->data_src))
		return;
	set_text(row, "op", memory_operation(s->data_src));
	set_text(row, "level", memory_level(s->data_src));
	set_text(row, "tlb", memory_tlb(s->data_src));
	set_text(row, "snoop", memory_snoop(s->data_src));
}

static void add_fields(struct sample_tables *t, const struct item *item, int64_t id)
{
	if (!tracepoints_decode(&t->tracepoints, item))
		return;
	array_for_each (f, &t->tracepoints.fields) {
		set_count(t->field, "sample_id", id);
		set_text(t->field, "name", f->name ? f->name : "");
		if (f->type == TRACE_TEXT)
			set_text(t->field, "value", f->text);
		else
			set_bits(t->field, "value", f->number);
		insert_row(t->field);
	}
}

void sample_tables_add_sample(struct sample_tables *t, const struct item *item)
{
	struct catalog *c = t->catalog;
	uint64_t type = c->r->layouts[item->event].type;
	struct insert *row = t->sample;
	struct location l;

	if (!filter_takes_item(c->filter, item) ||
	    !catalog_enter(c, item->sample.pid, item->sample.tid, item->time))
		return;
	l = resolver_locate_sample(&c->resolver, item);
	set_time(row, "time", c, item->time);
	set_count(row, "event_id", item->event);
	set_cpu(row, item->cpu);
	set_count(row, "thread_id", catalog_thread(c));
	set_bits(row, "ip", l.ip);
	set_count(row, "frame_id", catalog_frame(c, &l));
	if (type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) {
		resolver_unwind(&c->resolver, item);
		set_count(row, "stack_id", catalog_stack(c));
	}
	set_count(row, "period", item->sample.period ? item->sample.period : UNKNOWN);
	set_text(row, "marker", item->marker);
	if (item_has_data_address(item, c->r))
		set_data(row, c, item);
	set_access(row, &item->sample, type);
	add_fields(t, item, insert_row(row));
}

void sample_tables_add_switch(struct sample_tables *t, const struct item *item)
{
	struct catalog *c = t->catalog;
	uint64_t ids = record_trailer(item->record, c->r->layouts[item->event].trailer_tid);
	struct insert *row = t->context_switch;
	uint16_t misc = item->record->misc;

	if (filter_wants_only_samples(c->filter) || !filter_takes_cpu(c->filter, item->cpu) ||
	    !filter_takes_time(c->filter, item->time, item->time) ||
	    !catalog_enter(c, (uint32_t)ids, ids >> 32, item->time))
		return;
	set_time(row, "time", c, item->time);
	set_cpu(row, item->cpu);
	set_count(row, "thread_id", catalog_thread(c));
	set_text(row, "direction", misc & PERF_RECORD_MISC_SWITCH_OUT ? "out" : "in");
	set_count(row, "preempted", !!(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
	insert_row(row);
}

void sample_tables_add_allocation(struct sample_tables *t, const struct item *item)
{
	const struct client_record *r = item->client;
	struct insert *row = t->allocation;
	struct catalog *c = t->catalog;

	if (!filter_takes_item(c->filter, item) || !catalog_enter_client(c, r))
		return;
	set_time(row, "time", c, r->time);
	set_text(row, "type", r->type == CLIENT_ALLOC ? "alloc" : "free");
	set_text(row, "call", alloc_call_name(r));
	set_count(row, "thread_id", catalog_thread(c));
	set_bits(row, "addr", r->alloc.address);
	if (r->type == CLIENT_ALLOC || call_is_mapping(r->alloc.call))
		set_count(row, "size", r->alloc.size);
	else if (item->object.origin)
		set_count(row, "size", item->object.size);
	set_count(row, "duration_ns", r->alloc.duration);
	set_count(row, "object_id", catalog_object(c, item));
	set_count(row, "stack_id", catalog_client_stack(c, r));
	set_text(row, "marker", item->marker);
	insert_row(row);
}
