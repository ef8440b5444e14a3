#include "export/html/traffic.h"

#define MAX_ROWS 32768
#define SHOWN_ROWS 50

static void add_row(struct traffic_row *to, const struct traffic_row *more)
{
	to->gpu_faults += more->gpu_faults;
	to->cpu_faults += more->cpu_faults;
	to->gpu_fault_ns += more->gpu_fault_ns;
	to->thrashing += more->thrashing;
	to->htod_bytes += more->htod_bytes;
	to->dtoh_bytes += more->dtoh_bytes;
	to->dtod_bytes += more->dtod_bytes;
	to->launches += more->launches;
	to->run_ns += more->run_ns;
}

static struct traffic_row *row_of(struct traffic_table *table, const char *name)
{
	uint64_t known = map_get(&table->index, (uintptr_t)name);

	if (known)
		return &table->rows.items[known - 1];
	if (table->rows.len == MAX_ROWS) {
		table->overflowed = true;
		return &table->rest;
	}
	array_push(&table->rows)->name = name;
	map_put(&table->index, (uintptr_t)name, table->rows.len);
	return &table->rows.items[table->rows.len - 1];
}

static struct traffic_row row_of_record(const struct client_record *r)
{
	const struct um_values *um = &r->um;

	if (r->type == CLIENT_KERNEL)
		return (struct traffic_row){ .launches = 1, .run_ns = r->kernel.duration };
	return (struct traffic_row){
		.gpu_faults = um->kind == UM_GPU_FAULT,
		.cpu_faults = um->kind == UM_CPU_FAULT,
		.gpu_fault_ns = um->kind == UM_GPU_FAULT ? um->duration : 0,
		.thrashing = um->kind == UM_THRASHING,
		.htod_bytes = um->kind == UM_HTOD ? um->value : 0,
		.dtoh_bytes = um->kind == UM_DTOH ? um->value : 0,
		.dtod_bytes = um->kind == UM_DTOD ? um->value : 0,
	};
}

void traffic_add(struct traffic *t, const struct item *item)
{
	const struct origin *origin = item->object.origin;
	struct traffic_row one = row_of_record(item->client);

	add_row(&t->total, &one);
	if (item->client->type == CLIENT_UM)
		add_row(row_of(&t->objects, origin ? origin->label : NULL), &one);
	if (item->kernel)
		add_row(row_of(&t->kernels, item->kernel), &one);
}

static int compare_rows(const void *left, const void *right)
{
	const struct traffic_row *a = left, *b = right;
	uint64_t a_bytes = a->htod_bytes + a->dtoh_bytes + a->dtod_bytes;
	uint64_t b_bytes = b->htod_bytes + b->dtoh_bytes + b->dtod_bytes;

	if (a_bytes != b_bytes)
		return COMPARE(b_bytes, a_bytes);
	if (a->gpu_faults != b->gpu_faults)
		return COMPARE(b->gpu_faults, a->gpu_faults);
	if (a->run_ns != b->run_ns)
		return COMPARE(b->run_ns, a->run_ns);
	return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void put_row(struct page *p, const char *key, const struct traffic_row *row)
{
	struct json *j = &p->json;

	json_begin_object(j, key);
	page_put_name(p, "name", row->name);
	json_count(j, "gpu_faults", row->gpu_faults);
	json_count(j, "cpu_faults", row->cpu_faults);
	json_count(j, "gpu_fault_ns", row->gpu_fault_ns);
	json_count(j, "thrashing", row->thrashing);
	json_count(j, "htod_bytes", row->htod_bytes);
	json_count(j, "dtoh_bytes", row->dtoh_bytes);
	json_count(j, "dtod_bytes", row->dtod_bytes);
	json_count(j, "launches", row->launches);
	json_count(j, "run_ns", row->run_ns);
	json_end_object(j);
}

static void put_table(struct page *p, const char *key, struct traffic_table *table)
{
	array_sort(&table->rows, compare_rows);
	json_begin_object(&p->json, key);
	json_count(&p->json, "count", table->rows.len);
	json_bool(&p->json, "dropped_early", table->overflowed);
	json_begin_array(&p->json, "rows");
	for (size_t i = 0; i < table->rows.len; i++) {
		if (i < SHOWN_ROWS)
			put_row(p, NULL, &table->rows.items[i]);
		else
			add_row(&table->rest, &table->rows.items[i]);
	}
	json_end_array(&p->json);
	put_row(p, "rest", &table->rest);
	json_end_object(&p->json);
}

void traffic_put(struct traffic *t, struct page *p)
{
	json_begin_object(&p->json, "traffic");
	put_row(p, "total", &t->total);
	put_table(p, "objects", &t->objects);
	put_table(p, "kernels", &t->kernels);
	json_end_object(&p->json);
}

void traffic_free(struct traffic *t)
{
	array_free(&t->objects.rows);
	map_free(&t->objects.index);
	array_free(&t->kernels.rows);
	map_free(&t->kernels.index);
}
