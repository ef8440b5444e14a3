#include "read/passes/gpu/waits.h"

#include "base/alloc.h"

/* These are CUPTI's numbers. */
enum {
	SYNC_STREAM = 3,
	SYNC_CONTEXT = 4,
};

void waits_add(struct waits *w, const struct client_record *sync)
{
	const struct sync_values *v = &sync->sync;

	if (v->kind == SYNC_STREAM || v->kind == SYNC_CONTEXT)
		w->items[w->count++ % RECENT_WAITS] =
			(struct wait){ sync->time, sync->time + v->duration, v->context, v->stream,
				       v->kind == SYNC_CONTEXT };
}

uint64_t waits_first_end(const struct waits *w, const struct work_values *work, uint64_t launched)
{
	uint64_t end = UINT64_MAX;

	for (const struct wait *each = w->items; each < w->items + MIN(w->count, RECENT_WAITS);
	     each++) {
		if (each->start >= launched && each->context == work->context &&
		    (each->is_for_context || each->stream == work->stream))
			end = MIN(end, each->end);
	}
	return end;
}
