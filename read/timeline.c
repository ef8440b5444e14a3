#include "read/timeline.h"

#include "read/file/merge.h"
#include "read/ordered.h"
#include "read/passes/causes/causes.h"
#include "read/passes/gpu/launches.h"
#include "read/passes/gpu/um.h"
#include "read/passes/objects/objects.h"

/* A process can be sampled after its exit record, while the kernel takes it apart. */
#define REMEMBERED_NS (5 * NS_PER_S)

struct timeline {
	const struct analysis *a;
	struct recording *r;
	const struct filter *filter;
	struct ordered *ordered;
	unsigned int late_kinds; /* the chunks that are read even long after --time */
	struct resolver *resolver;
	unsigned int wants;
	uint64_t seen;
	slice_fn *take_slice;
	void *slice_context;
	bool (*before_wait)(void *context);
	void *context;
	struct objects *objects; /* these three may be NULL */
	struct slices *slices;
	struct um *um;
	struct causes *causes; /* may be NULL too */
	struct launches *launches;
	ARRAY(struct gap) gaps; /* by their end */
	size_t next_gap;
	struct item gap_item;
};

static void take_gaps(struct timeline *t)
{
	size_t kept = 0;

	while (t->next_gap < t->gaps.len)
		t->gaps.items[kept++] = t->gaps.items[t->next_gap++];
	t->gaps.len = kept;
	t->next_gap = 0;
	array_for_each (gap, &t->r->gaps)
		*array_push(&t->gaps) = *gap;
	for (size_t i = 0; (t->wants & WANT_DISABLED) && i < t->r->disabled.len; i++)
		*array_push(&t->gaps) = t->r->disabled.items[i];
	array_sort(&t->gaps, gap_compare_ends);
}

struct timeline *timeline_open(struct resolver *resolver, const struct filter *filter,
			       unsigned int wants)
{
	struct timeline *t = xcalloc(1, sizeof(*t));
	unsigned int kinds = SIDEBAND_KINDS | KIND_BIT(CHUNK_SAMPLES);
	const struct analysis *a = resolver->analysis;
	struct recording *r = a->r;

	wants |= timeline_wants_of(filter);
	*t = (struct timeline){ a, r, filter, .resolver = resolver, .wants = wants };
	t->objects = wants & WANT_OBJECTS ? objects_new(a) : NULL;
	t->causes = wants & WANT_CAUSES ? causes_new(a) : NULL;
	if (((wants & WANT_MARKERS) && (r->live || recording_has(r, CLIENT_MARKER))) ||
	    filter->markers.len)
		t->slices = slices_new(a, &filter->markers);
	if ((wants & WANT_UM) && !r->live && recording_has(r, CLIENT_UM))
		t->um = um_build(a);
	if (wants & (WANT_LAUNCHES | WANT_UM))
		t->launches = launches_new(a, t->slices ? &filter->markers : NULL);
	if ((r->client_types || r->live) && ((wants & WANT_ALL) || t->slices))
		kinds |= KIND_BIT(CHUNK_CLIENT);
	t->ordered =
		ordered_open(a, kinds,
			     (kinds & KIND_BIT(CHUNK_CLIENT)) || (wants & WANT_WHOLE) || t->causes
				     ? 0
				     : filter->times.first);
	if (wants & WANT_RESIDENT)
		ordered_give_sizes(t->ordered);
	take_gaps(t);
	return t;
}

void timeline_before_wait(struct timeline *t, bool (*call)(void *context), void *context)
{
	t->before_wait = call;
	t->context = context;
}

static void give_slice(void *timeline, const struct slice *slice)
{
	struct timeline *t = timeline;
	const struct filter *f = t->filter;
	struct item begin = item_of_client(slice->begin);
	struct slice judged = *slice;

	resolver_enter(t->resolver, &begin);
	judged.rejected = !slice->within_marker || f->events.len || f->addresses.len ||
			  !filter_takes_cpu(f, STREAM_NO_CPU) ||
			  !filter_takes_time(f, slice->start, slice->end) ||
			  !filter_takes_thread(f, &t->resolver->who);
	t->take_slice(t->slice_context, &judged);
}

void timeline_on_slice(struct timeline *t, slice_fn *take, void *context)
{
	if (!t->slices)
		return;
	t->take_slice = take;
	t->slice_context = context;
	slices_on_slice(t->slices, give_slice, t);
	/* A slice that reaches into --time can end at any time after it. */
	t->late_kinds = SIDEBAND_KINDS | KIND_BIT(CHUNK_CLIENT);
}

const struct um *timeline_um(const struct timeline *t)
{
	return t->um;
}

const struct slice_names *timeline_slices(const struct timeline *t)
{
	static const struct slice_names none;

	return t->slices ? slices_holding(t->slices) : &none;
}

void timeline_close(struct timeline *t)
{
	progress_clear();
	ordered_close(t->ordered);
	objects_free(t->objects);
	causes_free(t->causes);
	slices_free(t->slices);
	um_free(t->um);
	launches_free(t->launches);
	array_free(&t->gaps);
	free(t);
}

static void forget_before(struct timeline *t, uint64_t time)
{
	struct map pids = { 0 };

	if (t->causes)
		causes_forget(t->causes, time);
	model_forget(t->a->model, time, &pids);
	resolver_forget(t->resolver);
	ordered_forget(t->ordered);
	if (t->objects)
		objects_forget(t->objects, &pids);
	if (t->slices)
		slices_forget(t->slices, &pids);
	if (t->launches)
		launches_forget(t->launches);
	map_free(&pids);
}

/* Waits for more of a live recording, read up to @time. Returns false if there will be none. */
static bool follow(struct timeline *t, uint64_t time)
{
	if (!t->r->live || (t->before_wait && !t->before_wait(t->context)))
		return false;
	if (model_has_grown(t->a->model))
		forget_before(t, time - MIN(time, REMEMBERED_NS));
	analysis_follow(t->a);
	take_gaps(t);
	if (t->objects)
		objects_refresh(t->objects);
	return true;
}

static struct item *next_item(struct timeline *t)
{
	uint64_t time;

	do {
		bool is_ready = ordered_peek(t->ordered, &time);

		if (t->next_gap < t->gaps.len && t->gaps.items[t->next_gap].end < time) {
			const struct gap *gap = &t->gaps.items[t->next_gap++];

			t->gap_item = (struct item){
				.type = ITEM_GAP, .time = gap->end, .cpu = gap->cpu, .gap = gap
			};
			return &t->gap_item;
		}
		/* Only now have all the faults within --time ended, however slow they were. */
		if (is_ready && time > t->filter->times.last && !(t->wants & WANT_WHOLE))
			ordered_end_at(t->ordered, filter_reach(t->filter), t->late_kinds);
		if (is_ready)
			return ordered_take(t->ordered);
	} while (follow(t, time));
	return NULL;
}

const struct item *timeline_next(struct timeline *t)
{
	for (struct item *item; (item = next_item(t));) {
		bool within_marker;

		if (item->type == ITEM_RESIDENT) {
			resolver_enter(t->resolver, item);
			return item;
		}
		if (t->causes)
			causes_take(t->causes, item);
		if (t->objects)
			objects_take(t->objects, item);
		if (t->um)
			um_take(t->um, item);
		if (t->launches && item->client)
			launches_take(t->launches, item);
		within_marker = !t->slices || slices_take(t->slices, item);
		if (item->client && item->launch)
			within_marker = launches_place(item, within_marker);
		if (!(t->wants & WANT_NO_PROGRESS))
			recording_show_progress(t->r, ++t->seen, item->time);
		/* A carried fork is no event. It only tells the passes above what a process
		 * inherits. */
		if (item->type == ITEM_SIDEBAND && item->from_proc &&
		    item->record->type == PERF_RECORD_FORK)
			continue;
		if ((item->client && !(t->wants & WANT_CLIENTS)) ||
		    (!within_marker && !(t->wants & WANT_WHOLE)))
			continue;
		/* The driver's record of a fault on the CPU has no thread, but its sample has. */
		if (item->client && item->fault && item->fault->has_sample &&
		    um_is_fault(&item->client->um))
			item->tid = item->fault->tid;
		item->rejected = !filter_admits(t->filter, t->resolver, item) || !within_marker;
		if (!item->rejected || (t->wants & WANT_REJECTED))
			return item;
	}
	if (t->slices)
		slices_finish(t->slices, t->r->end_time);
	return NULL;
}
