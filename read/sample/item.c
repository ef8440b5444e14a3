#include "read/sample/item.h"

#include "events/memory.h"

const char *const populated_source_names[POPULATED_SOURCES] = {
	[POPULATED_UNKNOWN] = "unknown",
	[POPULATED_MEASURED] = "measured",
	[POPULATED_APPROXIMATE] = "approximate",
	[POPULATED_PAGE_SIZE] = "page size",
};

const char *const object_kind_names[OBJECT_KINDS] = {
	[OBJECT_HEAP] = "heap",	      [OBJECT_NAMED] = "named", [OBJECT_MANAGED] = "managed",
	[OBJECT_GLOBAL] = "global",   [OBJECT_STACK] = "stack", [OBJECT_MMAP] = "mmap",
	[OBJECT_MAPPING] = "mapping",
};

/* perf asks for addresses along with stack dumps, and gets zeros or leftovers from most events. */
bool item_has_data_address(const struct item *item, const struct recording *r)
{
	uint64_t type = r->layouts[item->event].type;

	if (event_is_fault(&r->meta.events.items[item->event]))
		return type & PERF_SAMPLE_ADDR;
	return item->sample.addr &&
	       (!(type & PERF_SAMPLE_DATA_SRC) || memory_operation(item->sample.data_src));
}

static bool init_sample(struct item *item, const struct recording *r)
{
	const struct event *e = &r->meta.events.items[item->event];
	const struct sample_layout *layout = &r->layouts[item->event];

	if (!sample_parse(layout, item->record, &item->sample) || e->role == ROLE_HELPER ||
	    (e->memory_only && (layout->type & PERF_SAMPLE_DATA_SRC) &&
	     !memory_operation(item->sample.data_src)))
		return false;
	item->pid = item->sample.pid;
	item->tid = item->sample.tid;
	if (layout->cpu_at)
		item->cpu = item->sample.cpu;
	if (!layout->period_at && !e->attr.freq)
		item->sample.period = e->attr.sample_period;
	item->type = e->role == ROLE_COMPLETION	  ? ITEM_COMPLETION
		     : e->role == ROLE_RESIDENT	  ? ITEM_RESIDENT
		     : e->role == ROLE_SCHEDULING ? ITEM_SCHEDULING
						  : ITEM_SAMPLE;
	item->completion.major = event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	item->awaits_completion = event_awaits_completion(e, r);
	return true;
}

bool item_init(struct item *item, const struct recording *r, const struct chunk_ref *chunk,
	       const struct decoded *decoded)
{
	struct sideband sideband;
	uint64_t task;

	item->cpu = chunk->stream;
	item->time = decoded->time;
	item->event = decoded->event;
	item->from_proc = chunk->kind == CHUNK_SNAPSHOT;
	item->awaits_completion = false;
	item->record = decoded->record;
	item->completion = (struct completion){ 0 };
	item->populated = (struct populated){ 0 };
	item->work = (struct fault_work){ 0 };
	item->why.cause = CAUSE_NONE;
	item->gap = NULL;
	item->client = NULL;
	item->object = (struct object){ 0 };
	item->uncertain = item->rejected = false;
	item->marker = item->kernel = NULL;
	item->fault = NULL;
	if (item->record->type == PERF_RECORD_SAMPLE)
		return init_sample(item, r);
	item->type = sideband_parse(item->record, &sideband) ? ITEM_SIDEBAND : ITEM_OTHER;
	task = record_trailer(item->record, r->layouts[item->event].trailer_tid);
	item->pid = item->type == ITEM_SIDEBAND ? sideband.pid : (uint32_t)task;
	item->tid = item->type == ITEM_SIDEBAND ? sideband.tid : task >> 32;
	/* The ledger's gaps say the same as LOST records, and include the tails. */
	return item->record->type != PERF_RECORD_LOST;
}
