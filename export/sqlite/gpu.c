#include "export/sqlite/gpu.h"

#include "read/passes/gpu/launches.h"
#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"
#include "report/views/record_fields.h"

void gpu_tables_init(struct gpu_tables *t, struct catalog *catalog)
{
	*t = (struct gpu_tables){ catalog, database_insert(catalog->db, "gpu_events"),
				  database_insert(catalog->db, "gpu_counters"),
				  database_insert(catalog->db, "gpu_devices") };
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

static void set_kernel(struct insert *row, const struct item *item)
{
	static const char *const grid[] = { "grid_x", "grid_y", "grid_z" };
	static const char *const block[] = { "block_x", "block_y", "block_z" };
	const struct client_record *r = item->client;
	char *name = short_name(item->kernel ? item->kernel : client_string(r, 0));

	set_text(row, "mangled", client_string(r, 0));
	set_text(row, "short_name", name);
	for (size_t i = 0; i < ARRAY_LEN(grid); i++) {
		set_count(row, grid[i], r->kernel.grid[i]);
		set_count(row, block[i], r->kernel.block[i]);
	}
	free(name);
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

static void add_device(struct gpu_tables *t, const struct item *item)
{
	set_count(t->device, "pid", item->client->pid);
	gpu_fields_put(&t->device->fields, item);
	insert_row(t->device);
}

static void add_event(struct gpu_tables *t, const struct item *item, bool has_thread)
{
	const struct client_record *r = item->client;
	struct catalog *c = t->catalog;
	struct insert *row = t->event;
	uint64_t thread = catalog_thread(c); /* in any case, so that the process has a name */
	const struct launch *l = item->launch;
	struct client_record launch = { .frames = l ? l->frames : NULL,
					.frame_count = l ? l->frame_count : 0 };

	set_text(row, "kind", gpu_record_name(r));
	set_time(row, "start", c, r->time);
	set_time(row, "end", c, r->time + client_duration(r));
	set_count(row, "pid", r->pid);
	set_count(row, "thread_id", has_thread ? thread : UNKNOWN);
	set_text(row, "marker", item->marker);
	set_text(row, "kernel", item->kernel);
	set_count(row, "object_id", catalog_object(c, item));
	set_count(row, "stack_id", catalog_client_stack(c, client_is_gpu_work(r) ? &launch : r));
	gpu_fields_put(&row->fields, item);
	if (r->type == CLIENT_KERNEL) {
		set_kernel(row, item);
	} else if (r->type == CLIENT_UM && r->um.kind == UM_CPU_FAULT) {
		struct location at = resolver_locate(&c->resolver, r->um.value);

		set_count(row, "frame_id", catalog_frame(c, &at));
	}
	if (item->fault && um_is_fault(&r->um))
		fault_size_fields_put(&row->fields, item->fault);
	insert_row(row);
}

void gpu_tables_add(struct gpu_tables *t, const struct item *item)
{
	const struct client_record *r = item->client;
	bool has_sample = item->fault && item->fault->has_sample && um_is_fault(&r->um);

	if (r->type == CLIENT_GPU_COUNTERS)
		add_counters(t, r);
	else if (r->type == CLIENT_GPU_DEVICE)
		add_device(t, item);
	else if (r->type != CLIENT_UM_DRIVER)
		add_event(t, item, r->tid || has_sample);
}
