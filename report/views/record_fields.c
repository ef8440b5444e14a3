#include "report/views/record_fields.h"

#include "events/memory.h"
#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"

#define NOT_PERFETTO (AS_SCRIPT | AS_SQLITE)

void object_fields_put(struct fields *f, const struct item *item)
{
	const struct origin *o = item->object.origin;
	const struct row_field fields[] = {
		TEXT_IF(true, "object", o ? o->label : NULL),
		TEXT_IF(true, "object_kind", o ? object_kind_names[o->kind] : NULL, AS_JSON),
		TEXT_IF(true, "site", o ? o->site : NULL, AS_JSON),
		FLAG_IF(item->uncertain, "uncertain", true),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
}

void fault_size_fields_put(struct fields *f, const struct um_fault *fault)
{
	const struct row_field fields[] = {
		COUNT_IF(true, "fault_id", fault->id),
		COUNT_IF(true, "fault_bytes",
			 um_fault_size(fault, fault->demanded_bytes + fault->extra_bytes)),
		COUNT_IF(true, "demanded_bytes", um_fault_size(fault, fault->demanded_bytes)),
		COUNT_IF(true, "extra_bytes", um_fault_size(fault, fault->extra_bytes), AS_SCRIPT),
		COUNT_IF(true, "migrated_bytes", um_fault_size(fault, fault->migrated_bytes)),
		TEXT_IF(true, "size_source", size_source_names[fault->source]),
		COUNT_IF(fault->came_back_bytes, "came_back_bytes", fault->came_back_bytes,
			 AS_SCRIPT | AS_PERFETTO),
		FLAG_IF(fault->is_lower_bound, "lower_bound", true, AS_SCRIPT | AS_PERFETTO),
		COUNT_IF(true, "latency_ns", fault->latency_ns, AS_SQLITE | AS_PERFETTO),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
}

/* An amount is left out where it is unknown, and from text where it is 0. */
static void put_explanation(struct fields *f, struct resolver *resolver, const struct item *item)
{
	const struct explanation *why = &item->why;
	uint64_t offset = why->cause ? resolver_file_offset(resolver, item) : UNKNOWN;
	const struct row_field fields[] = {
		TEXT_IF(why->cause, "cause", cause_names[why->cause]),
		TEXT_IF(why->cause && why->access, "access", fault_access_names[why->access]),
		COUNT_IF(offset != UNKNOWN, "offset", offset),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
	for (int i = 0; i < AMOUNTS; i++) {
		bool shown = why->cause && why->amounts[i] != UNKNOWN &&
			     (why->amounts[i] || f->as != AS_TEXT);
		struct row_field amount = COUNT_IF(shown, fault_amount_names[i], why->amounts[i]);

		fields_put(f, &amount, 1);
	}
}

/* A new row appears in `script`, and as a column of SQLite's samples unless it is AS_SCRIPT. */
void sample_fields_put(struct fields *f, struct resolver *resolver, const struct item *item)
{
	const struct recording *r = resolver->analysis->r;
	const struct completion *end = &item->completion;
	const struct populated *populated = &item->populated;
	const struct sample *s = &item->sample;
	uint64_t type = item_is_sampled(item) ? r->layouts[item->event].type : 0;
	uint64_t page = item_page_bytes(item),
		 physical = end->known ? end->phys_addr : s->phys_addr;
	/* `script` shows whatever was recorded, and SQLite only what is known to be an address. */
	bool sql = f->as == AS_SQLITE, has_data = type && item_has_data_address(item, r);
	bool addressed = sql ? has_data : type & PERF_SAMPLE_ADDR;
	bool measured = addressed && r->meta.populated && item->awaits_completion;
	const char *kind = addressed ? resolver_kind(resolver, item) : NULL;
	const char *op = memory_operation(s->data_src);
	const struct row_field fields[] = {
		COUNT_IF(s->period > (f->as == AS_TEXT), "period", s->period),
		ADDRESS_IF(addressed, "addr", s->addr),
		ADDRESS_IF(sql ? has_data && physical : type & PERF_SAMPLE_PHYS_ADDR, "phys_addr",
			   physical),
		COUNT_IF(sql ? has_data
			     : page || ((type & PERF_SAMPLE_DATA_PAGE_SIZE) &&
					!item->awaits_completion),
			 "page_size", unknown_if_zero(page)),
		TEXT_IF(kind, "kind", kind),
		COUNT_IF(addressed && end->known, "latency_ns", end->latency_ns),
		FLAG_IF(addressed && (end->known || item->type == ITEM_COMPLETION), "major",
			end->major),
		COUNT_IF(measured, "populated_bytes",
			 populated->source ? populated->bytes : UNKNOWN),
		TEXT_IF(measured, "populated_source", populated_source_names[populated->source]),
		COUNT_IF(type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT), "weight",
			 s->weight),
		COUNT_IF(s->instruction_latency, "instruction_latency", s->instruction_latency),
		ADDRESS_IF(type & PERF_SAMPLE_DATA_SRC, "data_src", s->data_src, AS_SCRIPT),
		TEXT_IF(op, "op", op),
		TEXT_IF(op, "level", memory_level(s->data_src)),
		TEXT_IF(op, "tlb", memory_tlb(s->data_src)),
		TEXT_IF(op, "snoop", memory_snoop(s->data_src)),
		FLAG_IF(has_data, "uncertain", item->uncertain, AS_SQLITE),
		COUNT_IF(item->fault, "fault_id", item->fault->id, AS_SQLITE),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
	put_explanation(f, resolver, item);
	if (!sql && has_data && item->type == ITEM_SAMPLE && recording_names_objects(r))
		object_fields_put(f, item);
	if (!sql && item->fault)
		fault_size_fields_put(f, item->fault);
	if (item->marker)
		field_string(f, "marker", item->marker);
	if (!sql && (type & PERF_SAMPLE_CODE_PAGE_SIZE))
		field_count(f, "code_page_size", s->code_page_size);
}

void switch_fields_put(struct fields *f, const struct item *item)
{
	uint16_t misc = item->record->misc;

	field_string(f, "direction", misc & PERF_RECORD_MISC_SWITCH_OUT ? "out" : "in");
	field_flag(f, "preempted", !!(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
}

void allocation_fields_put(struct fields *f, const struct item *item)
{
	const struct alloc_values *a = &item->client->alloc;
	uint64_t freed = item->object.origin ? item->object.size : UNKNOWN;

	field_string(f, "call", alloc_call_name(item->client));
	field_address(f, "addr", a->address);
	field_count(f, "size",
		    item->client->type == CLIENT_ALLOC || call_is_mapping(a->call) ? a->size
										   : freed);
	field_count(f, "duration_ns", a->duration);
}

static uint64_t gpu_number(uint64_t device)
{
	return device == DEVICE_CPU ? UNKNOWN : device;
}

static void put_um(struct fields *f, const struct item *item)
{
	const struct um_values *um = &item->client->um;
	bool on_cpu = um->kind == UM_CPU_FAULT, on_gpu = um->kind == UM_GPU_FAULT;
	bool moves = um_is_migration(um), maps = moves || um->kind == UM_REMOTE_MAP;
	bool thrashes = um->kind == UM_THRASHING, contended = !on_cpu && !on_gpu && !maps;
	const struct row_field fields[] = {
		ADDRESS_IF(true, "addr", um->address, NOT_PERFETTO),
		ADDRESS_IF(on_cpu, "ip", um->value, NOT_PERFETTO),
		COUNT_IF(on_gpu, "device", gpu_number(um->from), NOT_PERFETTO),
		COUNT_IF(on_gpu, "groups", um->value, AS_SCRIPT),
		TEXT_IF(on_cpu || on_gpu, "access", um_access_name(um->flags)),
		COUNT_IF(on_gpu, "groups", um->value, AS_PERFETTO),
		COUNT_IF(on_gpu, "fault_groups", um->value, AS_SQLITE),
		COUNT_IF(maps || contended, "bytes", maps || thrashes ? um->value : UNKNOWN),
		TEXT_IF(maps, "cause", (moves ? um_cause_name : um_remote_cause_name)(um->flags)),
		COUNT_IF(maps, "from_device", gpu_number(um_source(um))),
		COUNT_IF(maps, "to_device", gpu_number(um_processor(um)), moves ? NOT_PERFETTO : 0),
		COUNT_IF(maps, "device", gpu_number(um->kind == UM_HTOD ? um->to : um->from),
			 AS_SQLITE),
		COUNT_IF(maps, "fault_id", item->fault ? item->fault->id : UNKNOWN, NOT_PERFETTO),
		FLAG_IF(contended, "cpu_involved", um->flags & 1),
		COUNT_IF(thrashes, "device_mask", um->from),
		COUNT_IF(contended && !thrashes, "device",
			 um->flags & 1 ? UNKNOWN : gpu_number(um->from)),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
}

static void put_work(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;
	bool runs = r->type == CLIENT_KERNEL, copies = r->type == CLIENT_COPY,
	     sets = !runs && !copies;
	bool has_resources = runs && r->kernel.registers;
	uint64_t graph = runs ? r->kernel.graph : copies ? r->copy.graph : r->fill.graph;
	uint64_t node = runs	 ? r->kernel.graph_node
			: copies ? r->copy.graph_node
				 : r->fill.graph_node;
	const struct row_field fields[] = {
		COUNT_IF(true, "device", r->work.device, NOT_PERFETTO),
		COUNT_IF(true, "context", r->work.context, AS_SQLITE),
		COUNT_IF(true, "stream", r->work.stream, NOT_PERFETTO),
		COUNT_IF(true, "correlation", r->work.correlation),
		TEXT_IF(copies, "direction", copy_kind_name(r->copy.kind), NOT_PERFETTO),
		COUNT_IF(!runs, "bytes", copies ? r->copy.bytes : r->fill.bytes),
		TEXT_IF(copies, "from_memory", gpu_memory_name(r->copy.from_memory)),
		TEXT_IF(copies, "to_memory", gpu_memory_name(r->copy.to_memory)),
		COUNT_IF(sets, "value", r->fill.value),
		TEXT_IF(sets, "memory", gpu_memory_name(r->fill.memory)),
		COUNT_IF(graph, "graph", graph),
		COUNT_IF(graph, "graph_node", node),
		COUNT_IF(has_resources, "registers", r->kernel.registers),
		COUNT_IF(has_resources, "static_shared_bytes", r->kernel.static_shared_bytes),
		COUNT_IF(has_resources, "dynamic_shared_bytes", r->kernel.dynamic_shared_bytes),
		TEXT_IF(item->marker, "marker", item->marker, AS_SCRIPT | AS_PERFETTO),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
}

/* CUPTI gives UINT32_MAX for the stream or event of a wait that has none. */
static uint64_t known_id(uint64_t id)
{
	return id == UINT32_MAX ? UNKNOWN : id;
}

void gpu_fields_put(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct advice_values *a = &r->advice;
	const struct gpu_memory_values *m = &r->memory;
	const struct gpu_device_values *d = &r->device;
	bool advises = r->type == CLIENT_ADVICE, calls = r->type == CLIENT_CUDA_CALL;
	bool waits = r->type == CLIENT_SYNC, allocates = r->type == CLIENT_GPU_MEMORY;
	bool is_device = r->type == CLIENT_GPU_DEVICE;
	const struct row_field fields[] = {
		ADDRESS_IF(advises, "addr", a->address),
		COUNT_IF(advises, "bytes", a->size),
		TEXT_IF(advises, "advice", a->advice ? advice_name(a->advice) : NULL),
		COUNT_IF(advises, "device", gpu_number(a->device)),

		TEXT_IF(calls || is_device, "name",
			*client_string(r, 0) ? client_string(r, 0) : NULL, NOT_PERFETTO),
		TEXT_IF(calls, "api", r->call.is_runtime ? "runtime" : "driver"),
		COUNT_IF(calls, "result", r->call.result),
		COUNT_IF(calls || r->type == CLIENT_LAUNCH, "correlation", r->call.correlation),

		TEXT_IF(waits, "sync", sync_kind_name(r->sync.kind)),
		COUNT_IF(waits, "context", r->sync.context, AS_SQLITE),
		COUNT_IF(waits, "stream", known_id(r->sync.stream)),
		COUNT_IF(waits, "event", known_id(r->sync.event)),
		COUNT_IF(waits, "correlation", r->sync.correlation),

		TEXT_IF(allocates, "memory", gpu_memory_name(m->memory)),
		COUNT_IF(allocates, "device", m->device),
		COUNT_IF(allocates, "context", m->context, AS_SQLITE),
		ADDRESS_IF(allocates, "addr", m->address),
		COUNT_IF(allocates, "bytes", m->bytes),
		COUNT_IF(allocates, "correlation", m->correlation),

		COUNT_IF(is_device, "device", d->device),
		COUNT_IF(is_device, "memory_bytes", d->memory_bytes),
		COUNT_IF(is_device, "memory_bytes_per_s", d->memory_bytes_per_s),
		COUNT_IF(is_device, "multiprocessors", d->multiprocessors),
		COUNT_IF(is_device, "compute_major", d->major),
		COUNT_IF(is_device, "compute_minor", d->minor),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
	if (client_is_gpu_work(r))
		put_work(f, item);
	else if (r->type == CLIENT_UM)
		put_um(f, item);
}
