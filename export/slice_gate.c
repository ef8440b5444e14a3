#include "export/slice_gate.h"

static uint64_t key_of(const struct client_record *begin)
{
	return begin->time * 0x9e3779b97f4a7c15ULL + begin->tid;
}

void slice_gate_see(struct slice_gate *g, const struct client_record *r)
{
	bool may_be_phase =
		r->marker.kind == MARKER_INSTANT &&
		(r->marker.scope == SCOPE_PROCESS || r->marker.scope == SCOPE_RECORDING);

	if (g->filter->markers.len && (r->marker.kind == MARKER_BEGIN || may_be_phase))
		map_put(&g->begun, key_of(r), map_get(&g->begun, key_of(r)) + 1);
}

bool slice_gate_is_within(struct slice_gate *g, const struct slice *s)
{
	uint64_t key = key_of(s->begin), count = map_get(&g->begun, key);

	if (count > 1)
		map_put(&g->begun, key, count - 1);
	else
		map_remove(&g->begun, key);
	return count || !g->filter->markers.len;
}

bool slice_gate_takes(struct slice_gate *g, const struct slice *s)
{
	const struct filter *f = g->filter;

	return slice_gate_is_within(g, s) && !f->events.len && !f->addresses.len &&
	       filter_takes_cpu(f, STREAM_NO_CPU) && filter_takes_time(f, s->start, s->end);
}

void slice_gate_free(struct slice_gate *g)
{
	map_free(&g->begun);
}
