#include "export/sqlite/gpu.h"

#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"

void gpu_tables_init(struct gpu_tables *t, struct catalog *catalog)
{
	*t = (struct gpu_tables){ catalog, database_insert(catalog->db, "gpu_events"),
				  database_insert(catalog->db, "gpu_counters") };
}

const char *gpu_memory_name(uint64_t kind)
{
	static const char *const names[] = { "unknown",	      "pageable",      "pinned",
					     "device",	      "array",	       "managed",
					     "device_static", "managed_static" };

	return names[kind < ARRAY_LEN(names) ? kind : 0];
}

/* "void ns::relax<int>(float*)" gives "relax". The caller frees it. */
static char *short_name(const char *name)
{
	const char *end = name + strlen(name), *start;
	int depth = 0;

	for (; end > name && (depth || end[-1] == ')' || end[-1] == '>'); end--)
		depth += (end[-1] == ')' || end[-1] == '>') - (end[-1] == '(' || end[-1] == '<');
	for (start = end; start > name && !strchr(": ", start[-1]);)
		start--;
	return start < end ? xstrndup(start, end - start) : xstrdup(name);
}

static void set_device(struct insert *row, const char *column, uint64_t device)
{
	set_count(row, column, device == DEVICE_CPU ? UNKNOWN : device);
}

/* A kernel's values and a copy's begin alike. */
static void set_stream(struct insert *row, const struct client_record *r)
{
	set_count(row, "device", r->kernel.device);
	set_count(row, "context", r->kernel.context);
	set_count(row, "stream", r->kernel.stream);
	set_count(row, "correlation", r->kernel.correlation);
}

static void set_kernel(struct insert *row, const struct item *item)
{
	static const char *const grid[] = { "grid_x", "grid_y", "grid_z" };
	static const char *const block[] = { "block_x", "block_y", "block_z" };
	const struct client_record *r = item->client;
	char *name = short_name(item->kernel ? item->kernel : client_string(r, 0));

	set_stream(row, r);
	set_text(row, "mangled", client_string(r, 0));
	set_text(row, "short_name", name);
	for (size_t i = 0; i < ARRAY_LEN(grid); i++) {
		set_count(row, grid[i], r->kernel.grid[i]);
		set_count(row, block[i], r->kernel.block[i]);
	}
	free(name);
}

static void set_copy(struct insert *row, const struct client_record *r)
{
	set_stream(row, r);
	set_count(row, "bytes", r->copy.bytes);
	set_text(row, "direction", copy_kind_name(r->copy.kind));
	set_text(row, "from_memory", gpu_memory_name(r->copy.from_memory));
	set_text(row, "to_memory", gpu_memory_name(r->copy.to_memory));
}

static void set_advice(struct insert *row, const struct advice_values *a)
{
	set_device(row, "device", a->device);
	set_bits(row, "addr", a->address);
	set_count(row, "bytes", a->size);
	set_text(row, "advice", a->advice ? advice_name(a->advice) : NULL);
}

static void set_fault(struct insert *row, struct catalog *c, const struct item *item)
{
	const struct um_values *um = &item->client->um;
	const struct um_fault *f = item->fault;

	set_text(row, "access", um_access_name(um->flags));
	if (um->kind == UM_CPU_FAULT) {
		struct location l = resolver_locate(&c->resolver, um->value);

		set_bits(row, "ip", um->value);
		set_count(row, "frame_id", catalog_frame(c, &l));
	} else {
		set_device(row, "device", um->from);
		set_count(row, "fault_groups", um->value);
	}
	if (!f)
		return;
	set_count(row, "fault_bytes", f->demanded_bytes + f->extra_bytes);
	set_count(row, "demanded_bytes", f->demanded_bytes);
	set_count(row, "migrated_bytes", f->migrated_bytes);
	set_text(row, "size_source", size_source_names[f->source]);
	set_count(row, "latency_ns", f->latency_ns);
}

static void set_um(struct insert *row, struct catalog *c, const struct item *item)
{
	const struct um_values *um = &item->client->um;

	set_bits(row, "addr", um->address);
	if (um_is_fault(um)) {
		set_fault(row, c, item);
	} else if (um_is_migration(um) || um->kind == UM_REMOTE_MAP) {
		set_count(row, "bytes", um->value);
		set_text(row, "cause",
			 (um_is_migration(um) ? um_cause_name : um_remote_cause_name)(um->flags));
		set_device(row, "from_device", um_source(um));
		set_device(row, "to_device", um_processor(um));
		set_device(row, "device", um->kind == UM_HTOD ? um->to : um->from);
	} else {
		set_count(row, "bytes", um->kind == UM_THRASHING ? um->value : UNKNOWN);
		set_count(row, "cpu_involved", um->flags & 1);
		if (um->kind == UM_THRASHING)
			set_bits(row, "device_mask", um->from);
		else
			set_device(row, "device", um->flags & 1 ? DEVICE_CPU : um->from);
	}
	set_count(row, "fault_id", item->fault ? item->fault->id : UNKNOWN);
}

static void add_counters(struct gpu_tables *t, const struct client_record *r)
{
	for (size_t i = 1; i < GPU_COUNTERS; i++) {
		if (r->values[i] == UNKNOWN)
			continue;
		set_time(t->counter, "time", t->catalog, r->time);
		set_bits(t->counter, "device", r->gpu.device);
		set_text(t->counter, "name", gpu_counter_name(i));
		set_bits(t->counter, "value", r->values[i]);
		insert_row(t->counter);
	}
}

static void add_event(struct gpu_tables *t, const struct item *item, bool has_thread)
{
	const struct client_record *r = item->client;
	struct catalog *c = t->catalog;
	struct insert *row = t->event;
	uint64_t thread = catalog_thread(c); /* in any case, so that the process has a name */

	set_text(row, "kind", gpu_record_name(r));
	set_time(row, "start", c, r->time);
	set_time(row, "end", c, r->time + client_duration(r));
	set_count(row, "pid", r->pid);
	set_count(row, "thread_id", has_thread ? thread : UNKNOWN);
	set_text(row, "marker", item->marker);
	set_text(row, "kernel", item->kernel);
	set_count(row, "object_id", catalog_object(c, item));
	set_count(row, "stack_id", catalog_client_stack(c, r));
	if (r->type == CLIENT_UM)
		set_um(row, c, item);
	else if (r->type == CLIENT_KERNEL)
		set_kernel(row, item);
	else if (r->type == CLIENT_COPY)
		set_copy(row, r);
	else
		set_advice(row, &r->advice);
	insert_row(row);
}

void gpu_tables_add(struct gpu_tables *t, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct um_fault *f = item->fault;
	uint32_t tid = f && f->has_sample && um_is_fault(&r->um) ? f->tid : r->tid;

	if (r->type == CLIENT_UM_DRIVER || !filter_takes_item(t->catalog->filter, item) ||
	    !catalog_enter(t->catalog, r->pid, tid ? tid : r->pid, r->time))
		return;
	if (r->type == CLIENT_GPU_COUNTERS)
		add_counters(t, r);
	else
		add_event(t, item, tid);
}
