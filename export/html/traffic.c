#include "export/html/traffic.h"

#include "read/passes/gpu/fault.h"
#include "read/passes/objects/extents.h"

/* The faults of one batch are served together, so each moment counts once for each GPU. */
static uint64_t new_stall(struct traffic *t, const struct client_record *r, uint64_t whose)
{
	uint64_t key = page_mix(page_mix(page_mix(1, whose), r->pid), r->um.from);
	uint64_t start = MAX(r->time, map_get(&t->stalled_until, key));
	uint64_t end = range_end(r->time, r->um.duration);

	if (end <= start)
		return 0;
	map_put(&t->stalled_until, key, end);
	return end - start;
}

/* Bytes go to the allocation that holds them, which need not be the one that their record names. */
static void add_migration(struct breakdown *b, struct entered_item record, struct gpu_entry *e)
{
	const struct item *item = record.item;
	const struct um_values *um = &item->client->um;

	e->cause = um_cause_name(um->flags);
	/* A copy passes --time with the fault that caused it. */
	if (item->fault)
		e->during = (struct range){ item->fault->time,
					    range_end(item->fault->time, item->fault->duration) };
	e->amount = item->shares ? 0 : um->value;
	breakdown_add_gpu(b, record, e);
	e->records = e->kernel_ns = e->object_ns = 0;
	for (const struct um_share *share = item->shares; share && share->bytes; share++) {
		e->origin = share->object ? share->object->origin : item->object.origin;
		e->amount = share->bytes;
		breakdown_add_gpu(b, record, e);
	}
}

void traffic_add(struct traffic *t, struct breakdown *b, struct entered_item record)
{
	const struct item *item = record.item;
	const struct client_record *r = item->client;
	uint64_t ns = client_duration(r);
	struct gpu_entry e = { .origin = item->object.origin,
			       .kind = gpu_record_name(r),
			       .kernel = item->kernel,
			       .during = { r->time, range_end(r->time, ns) },
			       .records = 1,
			       .kernel_ns = ns };

	if (r->type == CLIENT_UM && um_is_migration(&r->um)) {
		add_migration(b, record, &e);
		return;
	}
	if (r->type == CLIENT_COPY || r->type == CLIENT_MEMSET) {
		e.kind = r->type == CLIENT_COPY ? copy_label(r->copy.kind) : e.kind;
		e.amount = r->type == CLIENT_COPY ? r->copy.bytes : r->fill.bytes;
	} else if (r->type == CLIENT_UM && r->um.kind == UM_GPU_FAULT) {
		e.amount = traffic_faults(&r->um);
		e.kernel_ns = new_stall(t, r, (uintptr_t)e.kernel + 1);
		e.object_ns = new_stall(t, r, e.origin ? (uintptr_t)e.origin->label : 0);
	}
	breakdown_add_gpu(b, record, &e);
}

void traffic_free(struct traffic *t)
{
	map_free(&t->stalled_until);
}
