#include "report/views/script_clients.h"

#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"
#include "report/views/record_fields.h"

const char *client_type_name(const struct client_record *r)
{
	if (client_is_gpu_record(r))
		return "gpu";
	if (r->type == CLIENT_MARKER)
		return "marker";
	return r->type == CLIENT_ALLOC ? "alloc" : r->type == CLIENT_FREE ? "free" : NULL;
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
	if (f->as == AS_JSON || m->scope != SCOPE_THREAD)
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

/* Lists the copies as the driver would: the page that was asked for is a copy of its own. */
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
	gpu_fields_put(f, item);
	switch (r->type) {
	case CLIENT_UM:
		if (item->fault && um_is_fault(&r->um))
			fault_size_fields_put(f, item->fault);
		if (item->fault && um_is_fault(&r->um) && f->as == AS_JSON)
			put_prediction(&f->json, item->fault);
		if (item->kernel)
			field_string(f, "kernel", item->kernel);
		break;
	case CLIENT_KERNEL:
		put_shape(f, "grid", r->kernel.grid);
		put_shape(f, "block", r->kernel.block);
		field_string(f, "name", item->kernel);
		break;
	case CLIENT_GPU_COUNTERS:
		field_count(f, "device", r->gpu.device);
		for (size_t i = 1; i < GPU_COUNTERS; i++)
			field_count(f, gpu_counter_name(i), r->values[i]);
		break;
	case CLIENT_UM_DRIVER:
		field_count(f, "prefetch_enable", r->driver.prefetch_enabled);
		field_count(f, "prefetch_threshold", r->driver.prefetch_threshold);
		field_count(f, "prefetch_min_faults", r->driver.prefetch_min_faults);
		field_flag(f, "assumed", r->driver.is_assumed);
		break;
	default:
		break;
	}
}

void script_put_client(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;

	if (client_is_gpu_record(r))
		put_gpu(f, item);
	else if (r->type == CLIENT_MARKER)
		put_marker(f, item);
	else
		allocation_fields_put(f, item);
	if (!client_is_gpu_record(r) ? r->type != CLIENT_MARKER
				     : r->type == CLIENT_UM || r->type == CLIENT_ADVICE)
		object_fields_put(f, item);
}
