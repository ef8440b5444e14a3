#include "read/sample/pairing.h"

bool fault_complete(struct item *fault, const struct item *end, const struct recording *r)
{
	if (end->type != ITEM_COMPLETION || fault->tid != end->tid ||
	    fault->sample.addr != end->sample.addr || end->time < fault->time)
		return false;
	/* Across a gap, the two may be parts of different faults on the same address. */
	if (r->gaps.len && (recording_has_gap(r, fault->cpu, fault->time, end->time) ||
			    recording_has_gap(r, end->cpu, fault->time, end->time)))
		return false;
	fault->completion = (struct completion){
		.known = true,
		.major = end->completion.major,
		.latency_ns = end->time - fault->time,
		.page_bytes = end->sample.data_page_size,
		.phys_addr = end->sample.phys_addr,
	};
	return true;
}

struct item *pairing_take(struct pairing *p, struct item *item)
{
	struct item *fault = NULL;

	if (item->awaits_completion || item->type == ITEM_COMPLETION ||
	    (item->type == ITEM_SIDEBAND && item->record->type == PERF_RECORD_EXIT))
		fault = map_remove(&p->open, item->tid);
	if (fault && !fault_complete(fault, item, p->r))
		fault->completion.failed = item->type != ITEM_COMPLETION && !p->r->damaged_chunks &&
					   !recording_has_any_gap(p->r, fault->time, item->time) &&
					   !recording_was_disabled(p->r, fault->time, item->time);
	if (item->awaits_completion)
		map_put_ptr(&p->open, item->tid, item);
	return fault;
}

void pairing_finish(struct pairing *p, void (*give_up)(void *context, struct item *fault),
		    void *context)
{
	map_for_each (slot, &p->open)
		give_up(context, slot->ptr);
	map_free(&p->open);
}
