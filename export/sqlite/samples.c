#include "export/sqlite/samples.h"

#include "report/views/record_fields.h"

static void add_missing_column(void *db, const struct row_field *field)
{
	char *sql = xasprintf("ALTER TABLE samples ADD COLUMN %s %s", field->name,
			      field->type >= FIELD_TEXT	  ? "TEXT"
			      : field->type == FIELD_REAL ? "REAL"
							  : "INTEGER");

	if (sqlite3_table_column_metadata(((struct database *)db)->handle, NULL, "samples",
					  field->name, NULL, NULL, NULL, NULL, NULL))
		database_run(db, sql);
	free(sql);
}

void sample_tables_init(struct sample_tables *t, struct catalog *catalog)
{
	struct fields columns = { AS_SQLITE, .take = add_missing_column, catalog->db, true };

	/* The columns that schema.c names keep their places, and any other field follows them. */
	if (!catalog->db->failure)
		sample_fields_put(&columns, &catalog->resolver, &(struct item){ ITEM_OTHER });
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
	if (item_has_data_address(item, c->r))
		set_count(row, "object_id", catalog_object(c, item));
	sample_fields_put(&row->fields, &c->resolver, item);
	add_fields(t, item, insert_row(row));
}

void sample_tables_add_switch(struct sample_tables *t, const struct item *item)
{
	struct catalog *c = t->catalog;
	struct insert *row = t->context_switch;

	set_time(row, "time", c, item->time);
	set_cpu(row, item->cpu);
	set_count(row, "thread_id", catalog_thread(c));
	switch_fields_put(&row->fields, item);
	insert_row(row);
}

void sample_tables_add_allocation(struct sample_tables *t, const struct item *item)
{
	const struct client_record *r = item->client;
	struct insert *row = t->allocation;
	struct catalog *c = t->catalog;

	set_time(row, "time", c, r->time);
	set_text(row, "type", r->type == CLIENT_ALLOC ? "alloc" : "free");
	set_count(row, "thread_id", catalog_thread(c));
	allocation_fields_put(&row->fields, item);
	set_count(row, "object_id", catalog_object(c, item));
	set_count(row, "stack_id", catalog_client_stack(c, r));
	set_text(row, "marker", item->marker);
	insert_row(row);
}
