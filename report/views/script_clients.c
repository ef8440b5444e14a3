#include "report/views/script_clients.h"

#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"

const char *client_type_name(const struct client_record *r)
{
	if (client_is_gpu_record(r))
		return "gpu";
	if (r->type == CLIENT_MARKER)
		return "marker";
	return r->type == CLIENT_ALLOC ? "alloc" : r->type == CLIENT_FREE ? "free" : NULL;
}

void script_put_object(struct fields *f, const struct item *item)
{
	const struct origin *origin = item->object.origin;

	field_string(f, "object", origin ? origin->label : NULL);
	if (!f->as_json) {
		field_flag(f, "uncertain", item->uncertain);
		return;
	}
	field_string(f, "object_kind", origin ? object_kind_names[origin->kind] : NULL);
	field_string(f, "site", origin ? origin->site : NULL);
	if (item->uncertain)
		field_flag(f, "uncertain", true);
}

static void put_allocation(struct fields *f, const struct item *item)
{
	const struct alloc_values *a = &item->client->alloc;
	bool has_size = item->client->type == CLIENT_ALLOC || call_is_mapping(a->call);

	field_string(f, "call", alloc_call_name(item->client));
	field_address(f, "addr", a->address);
	field_count(f, "size",
		    has_size		  ? a->size
		    : item->object.origin ? item->object.size
					  : UNKNOWN);
	field_count(f, "duration_ns", a->duration);
	script_put_object(f, item);
}

static void put_marker(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct marker_values *m = &r->marker;
	struct marker_arg args[MARKER_MAX_ARGS];
	size_t count = marker_args(r, args);
	bool is_bare_end = m->kind == MARKER_END && !*client_string(r, 0);

	field_string(f, "kind", marker_kind_name(m->kind));
	field_string(f, "name", is_bare_end ? item->marker : client_string(r, 0));
	if (f->as_json || m->scope != SCOPE_THREAD)
		field_string(f, "scope", marker_scope_name(m->scope));
	if (*client_string(r, 1))
		field_string(f, "category", client_string(r, 1));
	if (m->scope == SCOPE_TRACK)
		field_string(f, "track", client_string(r, 2));
	if (m->kind == MARKER_SLICE)
		field_count(f, "duration_ns", m->number);
	if (m->kind == MARKER_COUNTER)
		field_real(f, "value", double_of_bits(m->number));
	if (m->flow) {
		field_address(f, "flow", m->flow);
		field_flag(f, "ends_flow", m->ends_flow);
	}
	if (!count)
		return;
	fields_begin_group(f, "args");
	for (const struct marker_arg *arg = args; arg < args + count; arg++) {
		if (arg->type == ARG_STRING)
			field_string(f, arg->name, arg->string);
		else if (arg->type == ARG_DOUBLE)
			field_real(f, arg->name, arg->real);
		else
			field_signed(f, arg->name, arg->integer);
	}
	fields_end_group(f);
}

void script_put_fault_size(struct fields *f, const struct um_fault *fault)
{
	field_count(f, "fault_id", fault->id);
	field_count(f, "fault_bytes", fault->demanded_bytes + fault->extra_bytes);
	field_count(f, "demanded_bytes", fault->demanded_bytes);
	field_count(f, "extra_bytes", fault->extra_bytes);
	field_count(f, "migrated_bytes", fault->migrated_bytes);
	field_string(f, "size_source", size_source_names[fault->source]);
}

/* As the driver would list them: the page that was asked for is a copy of its own. */
static void put_prediction(struct json *j, const struct um_fault *fault)
{
	uint64_t base = fault->address & -UM_BLOCK_BYTES;
	unsigned int own = (fault->address - base) / UM_PAGE_BYTES;

	json_count(j, "modelled_bytes", fault->modelled_bytes);
	json_begin_array(j, "modelled_migrations");
	for (unsigned int page = 0, end; page < UM_BLOCK_PAGES; page = end) {
		end = page + 1;
		if (!page_set_has(fault->predicted, page))
			continue;
		while (page != own && end != own && page_set_has(fault->predicted, end))
			end++;
		json_begin_object(j, NULL);
		json_address(j, "addr", base + page * UM_PAGE_BYTES);
		json_count(j, "bytes", (end - page) * UM_PAGE_BYTES);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_device(struct fields *f, const char *key, uint64_t device)
{
	field_count(f, key, device == DEVICE_CPU ? UNKNOWN : device);
}

static void put_um_fault(struct fields *f, const struct item *item)
{
	const struct um_values *um = &item->client->um;

	if (um->kind == UM_CPU_FAULT) {
		field_address(f, "ip", um->value);
	} else {
		put_device(f, "device", um->from);
		field_count(f, "groups", um->value);
	}
	field_string(f, "access", um_access_name(um->flags));
	if (item->fault)
		script_put_fault_size(f, item->fault);
	if (item->fault && f->as_json)
		put_prediction(&f->json, item->fault);
}

static void put_um(struct fields *f, const struct item *item)
{
	const struct um_values *um = &item->client->um;

	field_address(f, "addr", um->address);
	if (um_is_fault(um)) {
		put_um_fault(f, item);
	} else if (um_is_migration(um) || um->kind == UM_REMOTE_MAP) {
		field_count(f, "bytes", um->value);
		field_string(
			f, "cause",
			(um_is_migration(um) ? um_cause_name : um_remote_cause_name)(um->flags));
		put_device(f, "from_device", um_source(um));
		put_device(f, "to_device", um_processor(um));
		field_count(f, "fault_id", item->fault ? item->fault->id : UNKNOWN);
	} else {
		field_count(f, "bytes", um->kind == UM_THRASHING ? um->value : UNKNOWN);
		field_flag(f, "cpu_involved", um->flags & 1);
		if (um->kind == UM_THRASHING)
			field_count(f, "device_mask", um->from);
		else
			put_device(f, "device", um->flags & 1 ? DEVICE_CPU : um->from);
	}
	if (item->kernel)
		field_string(f, "kernel", item->kernel);
	script_put_object(f, item);
}

static void put_shape(struct fields *f, const char *key, const uint64_t *sizes)
{
	char *text = xasprintf("%llux%llux%llu", (unsigned long long)sizes[0],
			       (unsigned long long)sizes[1], (unsigned long long)sizes[2]);

	field_string(f, key, text);
	free(text);
}

static void put_gpu(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;

	field_string(f, "kind", gpu_record_name(r));
	if (r->type != CLIENT_GPU_COUNTERS && r->type != CLIENT_UM_DRIVER)
		field_count(f, "duration_ns", client_duration(r));
	if (r->type == CLIENT_KERNEL || r->type == CLIENT_COPY) {
		field_count(f, "device", r->kernel.device);
		field_count(f, "stream", r->kernel.stream);
		field_count(f, "correlation", r->kernel.correlation);
	}
	switch (r->type) {
	case CLIENT_UM:
		put_um(f, item);
		break;
	case CLIENT_KERNEL:
		put_shape(f, "grid", r->kernel.grid);
		put_shape(f, "block", r->kernel.block);
		field_string(f, "name", item->kernel);
		break;
	case CLIENT_COPY:
		field_string(f, "direction", copy_kind_name(r->copy.kind));
		field_count(f, "bytes", r->copy.bytes);
		break;
	case CLIENT_ADVICE:
		field_address(f, "addr", r->advice.address);
		field_count(f, "bytes", r->advice.size);
		field_string(f, "advice", r->advice.advice ? advice_name(r->advice.advice) : NULL);
		put_device(f, "device", r->advice.device);
		script_put_object(f, item);
		break;
	case CLIENT_GPU_COUNTERS:
		field_count(f, "device", r->gpu.device);
		for (size_t i = 1; i < GPU_COUNTERS; i++)
			field_count(f, gpu_counter_name(i), r->values[i]);
		break;
	default:
		field_count(f, "prefetch_enable", r->driver.prefetch_enabled);
		field_count(f, "prefetch_threshold", r->driver.prefetch_threshold);
		field_count(f, "prefetch_min_faults", r->driver.prefetch_min_faults);
		field_flag(f, "assumed", r->driver.is_assumed);
	}
}

void script_put_client(struct fields *f, const struct item *item)
{
	if (client_is_gpu_record(item->client))
		put_gpu(f, item);
	else if (item->client->type == CLIENT_MARKER)
		put_marker(f, item);
	else
		put_allocation(f, item);
}
