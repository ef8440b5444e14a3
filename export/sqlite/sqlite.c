/* One pass over the timeline hands each item to its table. docs/sqlite.md has the schema. */
#include "export/export.h"
#include "export/sqlite/gpu.h"
#include "export/sqlite/ledger.h"
#include "export/sqlite/markers.h"
#include "export/sqlite/nsight.h"
#include "export/sqlite/samples.h"
#include "export/sqlite/schema.h"
#include "read/passes/gpu/names.h"
#include "read/timeline.h"

struct tables {
	struct catalog catalog;
	struct sample_tables samples;
	struct marker_tables markers;
	struct gpu_tables gpu;
	struct ledger_tables ledger;
};

static void take_item(struct tables *t, const struct item *item)
{
	const struct client_record *r = item->client;

	marker_tables_take(&t->markers, item);
	if (item->type == ITEM_OTHER)
		ledger_tables_take(&t->ledger, item);
	if (item->rejected)
		return;
	if (item->type == ITEM_SAMPLE || item->type == ITEM_SCHEDULING)
		sample_tables_add_sample(&t->samples, item);
	else if (r && (r->type == CLIENT_ALLOC || r->type == CLIENT_FREE))
		sample_tables_add_allocation(&t->samples, item);
	else if (r && client_is_gpu_record(r))
		gpu_tables_add(&t->gpu, item);
	else if (item->type == ITEM_OTHER && record_is_switch(item->record))
		sample_tables_add_switch(&t->samples, item);
}

static void fill(struct tables *t, const struct export_job *job)
{
	struct timeline *timeline = timeline_open(&t->catalog.resolver, job->filter,
						  WANT_ALL | WANT_CAUSES | WANT_REJECTED);

	timeline_on_slice(timeline, marker_tables_add_slice, &t->markers);
	for (const struct item *item; !t->catalog.db->failure && (item = timeline_next(timeline));)
		take_item(t, item);
	timeline_close(timeline);
}

int export_sqlite(const struct export_job *job, struct error *err)
{
	struct database db;
	struct tables t;

	database_open(&db, job->path);
	schema_create(&db);
	catalog_init(&t.catalog, &db, job);
	sample_tables_init(&t.samples, &t.catalog);
	marker_tables_init(&t.markers, &t.catalog);
	gpu_tables_init(&t.gpu, &t.catalog);
	ledger_tables_init(&t.ledger, &t.catalog);
	fill(&t, job);
	ledger_tables_finish(&t.ledger);
	/* A second copy of every marker is of use only beside CUDA's tables. */
	nsight_derive(&db, recording_client_total(job->analysis->r, SOURCE_CUDA).clients);
	sample_tables_fini(&t.samples);
	catalog_fini(&t.catalog);
	return database_close(&db, err);
}
