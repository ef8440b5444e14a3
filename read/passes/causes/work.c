#include "read/passes/causes/work.h"

#include "events/fault_work.h"
#include "read/sample/tracepoints.h"

#define MAX_FOLIO_ORDER 30

struct work_pass {
	struct tracepoints decoder;
	uint8_t kinds[MAX_EVENTS]; /* as enum work_tracepoint */
	struct map beginnings;	   /* by tid, of the stall that its fault is in */
};

struct work_pass *work_new(const struct recording *r)
{
	struct work_pass *w = xcalloc(1, sizeof(*w));
	bool has_work = false;

	w->decoder.r = r;
	for (size_t i = 0; i < r->meta.events.len; i++) {
		const struct event *e = &r->meta.events.items[i];

		w->kinds[i] = e->role == ROLE_RESIDENT ? work_tracepoint_of(e->name) : WORK_NONE;
		has_work |= w->kinds[i] != WORK_NONE;
	}
	if (has_work)
		return w;
	free(w);
	return NULL;
}

void work_free(struct work_pass *w)
{
	if (!w)
		return;
	tracepoints_free(&w->decoder);
	map_free(&w->beginnings);
	free(w);
}

bool work_owns(const struct work_pass *w, const struct item *item)
{
	return w && item->type == ITEM_RESIDENT && w->kinds[item->event];
}

/* Kernels that report no order add one small page at a time. */
static uint64_t folio_bytes(struct work_pass *w, const struct item *item)
{
	uint64_t order = tracepoints_decode(&w->decoder, item)
				 ? tracepoints_field(&w->decoder, "order")->number
				 : 0;

	return recording_page_bytes(w->decoder.r) << MIN(order, MAX_FOLIO_ORDER);
}

void work_take(struct work_pass *w, const struct item *item, struct item *fault)
{
	enum work_tracepoint kind = w->kinds[item->event];
	uint64_t began;

	if (!fault)
		return;
	if (kind == WORK_PAGE_READ) {
		fault->work.read_bytes += folio_bytes(w, item);
	} else if ((kind - WORK_RECLAIM_BEGIN) % 2 == 0) {
		map_put(&w->beginnings, item->tid, MAX(item->time, 1));
	} else {
		began = (uintptr_t)map_remove(&w->beginnings, item->tid);
		if (began && began <= item->time)
			*(kind == WORK_COMPACTION_END ? &fault->work.compaction_ns
						      : &fault->work.reclaim_ns) +=
				item->time - began;
	}
}

void work_settle(struct work_pass *w, struct item *fault)
{
	const struct recording *r = w->decoder.r;

	map_remove(&w->beginnings, fault->tid);
	fault->work.known =
		fault->completion.known &&
		!recording_has_any_gap(r, fault->time, fault->time + fault->completion.latency_ns);
	if (!fault->work.known)
		fault->work = (struct fault_work){ 0 };
}
