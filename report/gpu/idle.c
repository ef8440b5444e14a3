#include "report/gpu/idle.h"

#include <xxhash.h>

#include "read/passes/gpu/names.h"
#include "read/timeline.h"

/* A lane has gaps of one device, so they never overlap. */
struct lane {
	struct gpu_device *device;
	ARRAY(struct span {
		uint64_t start;
		uint64_t end;
		uint64_t earlier_ns; /* the length of all spans before it */
	})
	spans;
};

struct lanes {
	struct lane *items;
	size_t len, cap;
};

struct explainer {
	const struct idle_index *index;
	struct gpu_summary *s;
	struct resolver resolver;
	const char *file;
	struct map call_ends;
	struct map nestings; /* by process, thread and name */
};

/* A range within another of its name adds no time. */
struct nesting {
	uint64_t open;	/* slices that have begun, and whose end is a record of its own */
	uint64_t until; /* the end of the others */
};

/* This is something that the CPU did. With @tid 0 it counts in every gap of its process. */
struct activity {
	const char *kind, *name;
	uint32_t pid, tid;
	uint64_t start, end;
};

static const char call[] = "call";

bool cuda_call_is_outermost(struct map *call_ends, const struct client_record *r)
{
	uint64_t key = (uint64_t)r->pid << 32 | r->tid, end = r->time + r->call.duration;
	uint64_t outer_end = map_get(call_ends, key);

	if (r->time < outer_end && end <= outer_end)
		return false;
	map_put(call_ends, key, MAX(end, 1));
	return true;
}

const char *cuda_call_name(const struct analysis *a, const struct client_record *r)
{
	const char *name = client_string(r, 0);

	return *name ? symbolizer_intern(a->symbolizer, name, cuda_call_name_len(name)) : NULL;
}

static void add_span(struct lanes *lanes, struct gpu_device *device, const struct gpu_gap *gap)
{
	struct span span = { gap->start, gap->end };
	struct lane *lane = NULL;

	array_for_each (each, lanes)
		lane = each->device == device ? each : lane;
	if (lane) {
		const struct span *last = &lane->spans.items[lane->spans.len - 1];

		/* A change of the skew can move a gap back a little. */
		span.start = MAX(span.start, last->end);
		span.end = MAX(span.end, span.start);
		span.earlier_ns = last->earlier_ns + (last->end - last->start);
	} else {
		lane = array_push(lanes);
		lane->device = device;
	}
	*array_push(&lane->spans) = span;
}

void idle_add_gap(struct idle_index *index, struct gpu_device *device, const struct gpu_gap *gap)
{
	uint64_t process = (uint64_t)device->pid << 32;

	add_span(map_find_or_add(&index->lanes, process, sizeof(struct lanes)), device, gap);
	if (gap->tid)
		add_span(map_find_or_add(&index->lanes, process | gap->tid, sizeof(struct lanes)),
			 device, gap);
}

/* Returns how much of the time before @time lies in the lane's gaps. */
static uint64_t idle_before(const struct lane *lane, uint64_t time)
{
	const struct span *span = lane->spans.items, *after = span + lane->spans.len;

	while (after - span > 1) {
		const struct span *middle = span + (after - span) / 2;

		*(middle->start <= time ? &span : &after) = middle;
	}
	return span->earlier_ns + (MIN(MAX(time, span->start), span->end) - span->start);
}

/* An activity without a duration counts for the nanosecond in which it happened. */
static uint64_t reach(const struct activity *a)
{
	return MAX(a->end, a->start + 1);
}

static const struct lanes *lanes_of(const struct explainer *e, const struct activity *a)
{
	return map_get_ptr(&e->index->lanes, (uint64_t)a->pid << 32 | a->tid);
}

static uint64_t overlap(const struct lane *lane, const struct activity *a)
{
	return idle_before(lane, reach(a)) - idle_before(lane, a->start);
}

static bool is_in_gap(const struct explainer *e, const struct activity *a)
{
	const struct lanes *lanes = lanes_of(e, a);

	for (size_t i = 0; lanes && i < lanes->len; i++) {
		if (overlap(&lanes->items[i], a))
			return true;
	}
	return false;
}

static void count(struct gpu_rows *rows, const struct activity *a, uint64_t ns)
{
	gpu_row_count(gpu_rows_find(rows, (struct gpu_row){ a->name, a->kind }),
		      a->end > a->start ? ns : 0);
}

/* @a must be in a gap. */
static void charge(struct explainer *e, const struct activity *a)
{
	array_for_each (lane, lanes_of(e, a)) {
		uint64_t ns = overlap(lane, a);

		if (ns)
			count(&e->s->tables[GPU_IDLE_CPU], a, ns);
		if (a->kind == call && a->end > a->start)
			lane->device->idle_in_calls_ns += ns;
	}
	array_for_each (gap, &e->s->gaps) {
		uint64_t start = MAX(a->start, gap->start), end = MIN(reach(a), gap->end);

		if (start >= end || gap->device->pid != a->pid || gap->device->file != e->file ||
		    (a->tid && a->tid != gap->tid))
			continue;
		count(&gap->cpu, a, end - start);
		if (a->kind == call && a->end > a->start)
			gap->in_calls_ns += end - start;
	}
}

static struct activity range_of(const struct client_record *r, uint64_t start, uint64_t end)
{
	return (struct activity){ "range", client_string(r, 0),
				  r->pid,  r->marker.scope == SCOPE_THREAD ? r->tid : 0,
				  start,   end };
}

static struct nesting *nesting_of(struct explainer *e, struct activity range)
{
	uint64_t thread = (uint64_t)range.pid << 32 | range.tid;

	return map_find_or_add(&e->nestings,
			       XXH3_64bits_withSeed(range.name, strlen(range.name), thread),
			       sizeof(struct nesting));
}

static void take_range(struct explainer *e, struct activity a)
{
	struct nesting *n;

	if (!is_in_gap(e, &a))
		return;
	n = nesting_of(e, a);
	if (n->open || reach(&a) <= n->until)
		return;
	a.start = MAX(a.start, n->until);
	n->until = a.end;
	a.name = symbolizer_intern(e->resolver.analysis->symbolizer, a.name, strlen(a.name));
	charge(e, &a);
}

static void take_slice(void *explainer, const struct slice *slice)
{
	struct activity a = range_of(slice->begin, slice->start, slice->end);
	struct nesting *n = nesting_of(explainer, a);

	n->open -= n->open && !slice->is_phase;
	take_range(explainer, a);
}

static void take_marker(struct explainer *e, const struct client_record *r)
{
	struct activity a = range_of(r, r->time, r->time + client_duration(r));

	if (r->marker.kind == MARKER_SLICE)
		take_range(e, a);
	else if (r->marker.kind == MARKER_BEGIN)
		nesting_of(e, a)->open++;
}

static void take_call(struct explainer *e, const struct client_record *r)
{
	struct activity a = { call,    NULL,
			      r->pid,  client_thread(r),
			      r->time, r->time + r->call.duration };

	if (!cuda_call_is_outermost(&e->call_ends, r) || !is_in_gap(e, &a))
		return;
	a.name = cuda_call_name(e->resolver.analysis, r);
	charge(e, &a);
}

/* A fault stands for its latency, and a sample of a clock for the period that it ends. */
static void take_sample(struct explainer *e, const struct item *item)
{
	const struct event *event = &e->resolver.analysis->r->meta.events.items[item->event];
	struct activity a = { event_is_fault(event) ? "faults" : "samples",
			      NULL,
			      item->sample.pid,
			      0,
			      item->time,
			      item->time };
	struct location at;

	if (item->completion.known)
		a.end += item->completion.latency_ns;
	if (event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
	    event_is_software(event, PERF_COUNT_SW_TASK_CLOCK))
		a.start -= MIN(item->sample.period, a.start);
	e->s->has_cpu_samples |= !event_is_fault(event);
	if (!is_in_gap(e, &a))
		return;
	at = resolver_locate_sample(&e->resolver, item);
	a.name = place_function(resolver_place(&e->resolver, &at, DETAIL_FUNCTION));
	a.name = a.name ? a.name : at.dso;
	charge(e, &a);
}

void idle_explain(const struct idle_index *index, struct gpu_summary *s, const struct analysis *a,
		  const char *file)
{
	struct explainer e = { index, s, { .analysis = a }, file };
	struct filter everything = { 0 };
	struct timeline *timeline;
	struct error unused;

	filter_bind(&everything, a->r, &unused);
	timeline = timeline_open(&e.resolver, &everything, WANT_CLIENTS | WANT_MARKERS);
	timeline_on_slice(timeline, take_slice, &e);
	for (const struct item *item; (item = timeline_next(timeline));) {
		const struct client_record *r = item->client;

		if (item->type == ITEM_SAMPLE)
			take_sample(&e, item);
		else if (r && r->type == CLIENT_CUDA_CALL)
			take_call(&e, r);
		else if (r && r->type == CLIENT_MARKER)
			take_marker(&e, r);
	}
	timeline_close(timeline);
	resolver_free(&e.resolver);
	map_free(&e.call_ends);
	map_free_values(&e.nestings);
}

static void free_lanes(void *lanes)
{
	array_for_each (lane, (struct lanes *)lanes)
		array_free(&lane->spans);
	array_free((struct lanes *)lanes);
	free(lanes);
}

void idle_free(struct idle_index *index)
{
	map_free_with(&index->lanes, free_lanes);
}
