#include "export/perfetto/markers.h"

/* No scope has more slices open at once. */
#define MAX_DEPTH 256

static uint64_t owner_of(struct markers *m, const struct client_record *r)
{
	return r->marker.scope == SCOPE_RECORDING ? NO_PARENT : tracks_process(m->tracks);
}

/* @name is for a marker that names no track. */
static struct row *row_of(struct markers *m, const struct client_record *r, const char *name)
{
	if (r->marker.scope == SCOPE_THREAD)
		return tracks_row(m->tracks, tracks_thread(m->tracks), name);
	return tracks_row(m->tracks, owner_of(m, r),
			  r->marker.scope >= SCOPE_TRACK ? client_string(r, 2) : name);
}

static void add_arguments(struct markers *m, const struct client_record *r)
{
	struct marker_arg args[MARKER_MAX_ARGS];
	size_t count = marker_args(r, args);
	struct draft *d = m->tracks->draft;

	for (const struct marker_arg *arg = args; arg < args + count; arg++) {
		if (arg->type == ARG_STRING)
			draft_text(d, arg->name, arg->string);
		else if (arg->type == ARG_DOUBLE)
			draft_real(d, arg->name, arg->real);
		else
			draft_signed(d, arg->name, arg->integer);
	}
	if (r->marker.flow)
		draft_flow(d, tracks_process(m->tracks), r->marker.flow, r->marker.ends_flow);
}

static void describe(struct markers *m, const struct client_record *r)
{
	draft_name(m->tracks->draft, client_string(r, 1), client_string(r, 0));
	add_arguments(m, r);
}

static void put_ending(struct markers *m)
{
	if (m->ending_track)
		draft_put(m->tracks->draft, TRACK_END, m->ending_track, m->ending_time);
	m->ending_track = 0;
}

void markers_take_slice(void *context, const struct slice *s)
{
	struct markers *m = context;
	const struct filter *f = m->tracks->trace->filter;
	const struct client_record *r = s->begin;
	/* A slice comes after those inside it, so they would not nest if cut at one time. */
	uint64_t margin = r->marker.scope == SCOPE_THREAD ? MAX_DEPTH - MIN(s->lane, MAX_DEPTH) : 0;
	uint64_t start = MAX(s->start, f->times.first - MIN(f->times.first, margin));
	uint64_t end = MIN(s->end, MAX(f->times.last, f->times.last + margin));

	put_ending(m);
	if (s->rejected)
		return;
	m->ending_time = end;
	m->ending_track = r->marker.scope == SCOPE_THREAD
				  ? tracks_thread(m->tracks)
				  : tracks_lane(m->tracks, row_of(m, r, "phases"), s->lane);
	describe(m, r);
	draft_flag(m->tracks->draft, "cut", start != s->start || end != s->end);
	draft_flag(m->tracks->draft, "unfinished", s->unfinished && end == s->end);
	draft_put(m->tracks->draft, TRACK_BEGIN, m->ending_track, start);
}

static struct row *counter_row(struct markers *m, const struct client_record *r)
{
	char *name = r->marker.scope >= SCOPE_TRACK
			     ? xasprintf("%s: %s", client_string(r, 2), client_string(r, 0))
			     : NULL;
	struct row *row = tracks_row(m->tracks, owner_of(m, r), name ? name : client_string(r, 0));

	free(name);
	return row;
}

/* A counter that was set before --time still has that value within it. */
static void hold_value(struct markers *m, const struct item *item)
{
	const struct trace *t = m->tracks->trace;
	const struct client_record *r = item->client;
	const struct program *program;

	if (filter_wants_only_samples(t->filter) || !filter_takes_cpu(t->filter, item->cpu) ||
	    t->window.first > t->r->end_time || !filter_takes_thread(t->filter, &t->resolver.who))
		return;
	program = t->resolver.who.program;
	if (r->marker.scope == SCOPE_RECORDING || !program || program->until >= t->window.first)
		*(double *)map_find_or_add(&m->held, (uintptr_t)counter_row(m, r), sizeof(double)) =
			double_of_bits(r->marker.number);
}

static void put_marker(struct markers *m, const struct client_record *r)
{
	struct tracks *tracks = m->tracks;

	if (r->marker.kind == MARKER_COUNTER) {
		draft_put_value(tracks->draft, tracks_counter(tracks, counter_row(m, r), UNIT_NONE),
				r->time, double_of_bits(r->marker.number));
		return;
	}
	describe(m, r);
	if (r->marker.kind == MARKER_SLICE)
		tracks_put_slice(tracks, row_of(m, r, "slices"), r->time,
				 r->time + r->marker.number);
	else if (r->marker.scope == SCOPE_THREAD)
		draft_put(tracks->draft, TRACK_INSTANT, tracks_thread(tracks), r->time);
	else
		tracks_put_instant(tracks, row_of(m, r, "marks"), r->time);
}

void markers_take(struct markers *m, const struct item *item)
{
	const struct filter *f = m->tracks->trace->filter;
	const struct client_record *r = item->client;
	uint64_t kind = r && r->type == CLIENT_MARKER ? r->marker.kind : 0;

	if (kind == MARKER_END && m->ending_track)
		add_arguments(m, r);
	put_ending(m);
	if (kind == MARKER_COUNTER && r->time < f->times.first)
		hold_value(m, item);
	else if (kind >= MARKER_INSTANT && kind <= MARKER_SLICE && !item->rejected)
		put_marker(m, r);
}

void markers_finish(struct markers *m)
{
	put_ending(m);
	map_for_each (slot, &m->held)
		draft_put_value(m->tracks->draft,
				tracks_counter(m->tracks, (struct row *)slot->key, UNIT_NONE),
				m->tracks->trace->window.first, *(double *)slot->ptr);
	map_free_values(&m->held);
}
