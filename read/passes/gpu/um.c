#include "read/passes/gpu/um.h"

#include <math.h>

#include "read/file/merge.h"
#include "read/passes/gpu/join.h"
#include "read/passes/gpu/kernel_name.h"

const char *const size_source_names[SIZE_SOURCES] = {
	[SIZE_MODELLED] = "modelled",
	[SIZE_COPIES] = "copies",
	[SIZE_POPULATED] = "populated",
	[SIZE_UNKNOWN] = "unknown",
};

struct um_process {
	struct identity who;
	const struct program *program;
	struct space_cache mappings;
	struct replay *replay;
};

struct um {
	const struct analysis *a;
	struct um_result result;
	ARRAY(struct um_allocation *) allocations; /* in their records' order */
	size_t next_link, next_fault, next_allocation;
};

static bool is_managed_call(const struct client_record *r, enum client_type type)
{
	return r->type == type && r->alloc.call == CALL_MANAGED;
}

/* After an exec, or when a pid is used again, the same addresses are other memory. */
static struct um_process *process_of(struct um *um, struct map *processes,
				     const struct client_record *r)
{
	struct um_process *p = map_find_or_add(processes, r->pid, sizeof(*p));
	bool is_other;

	model_identify(um->a->model, r->pid, r->pid, r->time, &p->who);
	is_other = p->who.program && p->program && p->who.program != p->program;
	if (is_other)
		replay_finish(p->replay);
	if (is_other || !p->replay)
		p->replay = replay_new(&um->result, recording_page_bytes(um->a->r));
	p->program = p->who.program ? p->who.program : p->program;
	return p;
}

static enum um_place place_of(struct um_process *p, const struct client_record *r)
{
	const struct mapping *m =
		space_find(identity_space(&p->who), r->um.address, r->time, &p->mappings);

	if (!m)
		return PLACE_UNKNOWN;
	return strcmp(m->file->path, "/dev/nvidia-uvm") ? PLACE_OTHER : PLACE_DRIVER;
}

static void take_record(struct um *um, struct map *processes, const struct client_record *r)
{
	const struct meta *meta = &um->a->r->meta;
	struct um_process *p;

	if (client_is_gpu_work(r)) {
		replay_add_work(process_of(um, processes, r)->replay, r,
				kernel_name(um->a->symbolizer, r));
	} else if (r->type == CLIENT_UM) {
		p = process_of(um, processes, r);
		replay_add_um(p->replay, r, um_is_fault(&r->um) ? place_of(p, r) : PLACE_UNKNOWN);
	} else if (is_managed_call(r, CLIENT_ALLOC)) {
		struct um_allocation *made = xcalloc(1, sizeof(*made));

		*array_push(&um->allocations) = made;
		replay_add_allocation(process_of(um, processes, r)->replay, r, made,
				      meta->part > 1 && r->time <= meta->start.time);
	} else if (is_managed_call(r, CLIENT_FREE) || r->type == CLIENT_ADVICE ||
		   r->type == CLIENT_UM_DRIVER) {
		replay_add_call(process_of(um, processes, r)->replay, r);
	}
}

struct um *um_build(const struct analysis *a)
{
	struct um *um = xcalloc(1, sizeof(*um));
	struct um_result *result = &um->result;
	struct map processes = { 0 };
	struct merge *merge;

	um->a = a;
	result->skew.drift_ppm = NAN;
	(void)array_push(&result->shares);
	merge = merge_open(a->r, KIND_BIT(CHUNK_CLIENT), 0, UINT64_MAX);
	for (struct merged m; merge_next(merge, &m);)
		take_record(um, &processes, m.client);
	merge_close(merge);
	map_for_each (slot, &processes)
		replay_finish(((struct um_process *)slot->ptr)->replay);
	map_free_values(&processes);
	array_for_each (link, &result->links) {
		if (link->is_fault)
			result->faults.items[link->fault_id - 1].shares =
				&result->shares.items[link->shares];
	}
	return um;
}

void um_free(struct um *um)
{
	if (!um)
		return;
	array_for_each (made, &um->allocations)
		free(*made);
	array_free(&um->allocations);
	intern_free(&um->result.page_sets);
	array_free(&um->result.faults);
	array_free(&um->result.links);
	array_free(&um->result.shares);
	free(um);
}

struct um_skew um_skew(const struct um *um)
{
	return um->result.skew;
}

const struct um_allocation *um_allocation(const struct um *um, size_t index)
{
	return index < um->allocations.len ? um->allocations.items[index] : NULL;
}

/* Threads that fault on one page together are told apart by the order of their records. */
static struct um_fault *fault_of_sample(struct um *um, const struct item *item)
{
	uint64_t lasts = item->completion.known ? item->completion.latency_ns : NS_PER_MS;
	uint64_t page = recording_page_bytes(um->a->r);
	const struct um_faults *faults = &um->result.faults;

	while (um->next_fault < faults->len &&
	       faults->items[um->next_fault].time + JITTER_NS < item->time)
		um->next_fault++;
	for (size_t i = um->next_fault; i < faults->len; i++) {
		struct um_fault *f = &faults->items[i];

		if (f->time > item->time + MIN(lasts, CPU_FAULT_NS) + JITTER_NS)
			break;
		if (f->processor == DEVICE_CPU && !f->has_sample && f->pid == item->sample.pid &&
		    f->address / page == item->sample.addr / page)
			return f;
	}
	return NULL;
}

static void take_sample(struct um *um, struct item *item)
{
	/* A fault that ended in a signal was not served by the driver. */
	struct um_fault *f = item->completion.failed ? NULL : fault_of_sample(um, item);
	uint64_t bytes = item->populated.bytes;

	item->fault = f;
	if (!f)
		return;
	f->has_sample = true;
	f->tid = item->sample.tid;
	f->latency_ns = item->completion.known ? item->completion.latency_ns : UNKNOWN;
	/* A kernel that cannot see the driver's pages reports none, which is no measurement. */
	if (!f->copies && item->populated.source == POPULATED_MEASURED && bytes) {
		f->source = SIZE_POPULATED;
		f->demanded_bytes = MIN(bytes, recording_page_bytes(um->a->r));
		f->extra_bytes = bytes - f->demanded_bytes;
		/* The driver calls a fault major if it copied anything. */
		f->migrated_bytes = item->completion.major ? bytes : 0;
	}
}

static void take_um_record(struct um *um, struct item *item)
{
	const struct um_link *link = &um->result.links.items[um->next_link++];

	item->fault = link->fault_id ? &um->result.faults.items[link->fault_id - 1] : NULL;
	item->kernel = item->fault ? item->fault->kernel : link->kernel;
	item->shares = &um->result.shares.items[link->shares];
	item->link = link;
	if (link->object)
		item->object = *link->object;
}

void um_take(struct um *um, struct item *item)
{
	const struct client_record *r = item->client;

	if (r && r->type == CLIENT_UM && um->next_link < um->result.links.len)
		take_um_record(um, item);
	else if (r && is_managed_call(r, CLIENT_ALLOC) && um->next_allocation < um->allocations.len)
		um->allocations.items[um->next_allocation++]->object = item->object;
	else if (item->type == ITEM_SAMPLE &&
		 event_is_software(&um->a->r->meta.events.items[item->event],
				   PERF_COUNT_SW_PAGE_FAULTS))
		take_sample(um, item);
}
