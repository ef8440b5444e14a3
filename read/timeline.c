#include "read/timeline.h"

#include "read/file/merge.h"
#include "read/passes/gpu/um.h"
#include "read/passes/objects/objects.h"
#include "read/passes/populated.h"

/*
 * A fault cannot be given out until its completion is found, and everything after it must wait
 * too. Some faults never complete, so the wait is bounded; past that a fault has no latency.
 */
#define MAX_WAITING_BYTES (64 * MIB)
#define MAX_LIVE_WAIT_NS (2 * NS_PER_S)

struct waiting {
	struct waiting *next;
	struct item item;
	size_t bytes;
	bool open; /* a fault that may yet complete */
	record_word record[];
};

struct timeline {
	const struct analysis *a;
	struct recording *r;
	struct merge *merge;
	const struct model *model;
	bool gives_clients, gives_disabled;
	bool (*before_wait)(void *context);
	void *context;
	struct objects *objects; /* these three may be NULL */
	struct slices *slices;
	struct um *um;
	struct populated_pass *resident; /* NULL unless populated bytes were asked for */
	bool at_horizon, merge_ended;
	struct waiting *first, *last, *given;
	size_t waiting_bytes;
	struct map open_faults; /* by tid */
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
	for (size_t i = 0; t->gives_disabled && i < t->r->disabled.len; i++)
		*array_push(&t->gaps) = t->r->disabled.items[i];
	array_sort(&t->gaps, gap_compare_ends);
}

struct timeline *timeline_open(const struct analysis *a, const struct filter *filter,
			       unsigned int wants)
{
	struct timeline *t = xcalloc(1, sizeof(*t));
	unsigned int kinds = SIDEBAND_KINDS | KIND_BIT(CHUNK_SAMPLES);
	uint64_t to = filter->times.last;
	struct recording *r = a->r;

	t->a = a;
	t->r = r;
	t->gives_disabled = wants & WANT_DISABLED;
	t->model = a->model;
	t->gives_clients = wants & WANT_CLIENTS;
	t->resident = r->meta.populated ? populated_new(r, a->model) : NULL;
	t->objects = wants & WANT_OBJECTS ? objects_new(a) : NULL;
	if (((wants & WANT_MARKERS) && (r->live || recording_has(r, CLIENT_MARKER))) ||
	    filter->markers.len)
		t->slices = slices_new(a, &filter->markers);
	if ((wants & WANT_UM) && !r->live &&
	    (recording_has(r, CLIENT_UM) || recording_has(r, CLIENT_KERNEL)))
		t->um = um_build(a);
	if ((r->client_types || r->live) && ((wants & WANT_ALL) || t->slices))
		kinds |= KIND_BIT(CHUNK_CLIENT);
	/* A resident size means something only against the one before it. */
	t->merge = merge_open(
		r, kinds, t->resident || (kinds & KIND_BIT(CHUNK_CLIENT)) ? 0 : filter->times.first,
		MAX(to, to + COMPLETION_SLACK_NS));
	take_gaps(t);
	return t;
}

void timeline_before_wait(struct timeline *t, bool (*call)(void *context), void *context)
{
	t->before_wait = call;
	t->context = context;
}

void timeline_on_slice(struct timeline *t, slice_fn *take, void *context)
{
	if (!t->slices)
		return;
	slices_on_slice(t->slices, take, context);
	/* A slice that reaches into --time can end at any time after it. */
	merge_read_to_end(t->merge, SIDEBAND_KINDS | KIND_BIT(CHUNK_CLIENT));
}

void timeline_close(struct timeline *t)
{
	for (struct waiting *w = t->first, *next; w; w = next) {
		next = w->next;
		free(w);
	}
	free(t->given);
	merge_close(t->merge);
	populated_free(t->resident);
	objects_free(t->objects);
	slices_free(t->slices);
	um_free(t->um);
	map_free(&t->open_faults);
	array_free(&t->gaps);
	free(t);
}

/* Ends the thread's open fault, with @end if that is not NULL. Returns whether it took @end. */
static bool close_fault(struct timeline *t, uint32_t tid, const struct item *end)
{
	struct waiting *w = (struct waiting *)map_get(&t->open_faults, tid);
	bool completed = w && end && item_complete(&w->item, end, t->r);

	if (!w)
		return false;
	w->open = false;
	map_remove(&t->open_faults, tid);
	if (t->resident)
		populated_settle(t->resident, &w->item);
	return completed;
}

/* Returns whether the item is to be given out. */
static bool take(struct timeline *t, struct waiting *w)
{
	const struct item *item = &w->item;
	struct sideband exit;

	if (item->type == ITEM_COMPLETION)
		return !close_fault(t, item->sample.tid, item);
	if (item->record->type == PERF_RECORD_EXIT && sideband_parse(item->record, &exit))
		close_fault(t, exit.tid, NULL);
	if (item->awaits_completion) {
		close_fault(t, item->sample.tid, NULL);
		w->open = true;
		map_put(&t->open_faults, item->sample.tid, (uintptr_t)w);
	}
	if (t->resident && (w->open || item->type == ITEM_RESIDENT || item->type == ITEM_SIDEBAND))
		populated_take(t->resident, item);
	return item->type != ITEM_RESIDENT;
}

static struct waiting *new_waiting(size_t record_bytes)
{
	struct waiting *w = xrealloc(NULL, 1, sizeof(*w) + record_bytes);

	w->next = NULL;
	w->bytes = sizeof(*w) + record_bytes;
	w->open = false;
	return w;
}

static struct waiting *hold_client(const struct timeline *t, const struct client_record *record)
{
	size_t frame_bytes = record->frame_count * sizeof(*record->frames);
	struct waiting *w = new_waiting(sizeof(*record) + frame_bytes + record->text_bytes);
	struct client_record *copy = memcpy(w->record, record, sizeof(*record));
	uint32_t owner = record->type == CLIENT_MARKER && record->pid == record->tid
				 ? model_process_of(t->model, record->tid, record->time)
				 : 0;

	if (frame_bytes)
		copy->frames = memcpy(copy + 1, record->frames, frame_bytes);
	copy->text = memcpy((char *)(copy + 1) + frame_bytes, record->text, record->text_bytes);
	/* trace_marker tells only the thread, which may have ended before the recorder asked. */
	copy->pid = owner ? owner : copy->pid;
	w->item = item_of_client(copy);
	return w;
}

static struct waiting *hold_record(struct timeline *t, struct merged *merged)
{
	struct waiting *w = new_waiting(merged->decoded.record->size);

	merged->decoded.record =
		memcpy(w->record, merged->decoded.record, merged->decoded.record->size);
	if (item_init(&w->item, t->r, merged->chunk, &merged->decoded) && take(t, w))
		return w;
	free(w);
	return NULL;
}

static void follow(struct timeline *t)
{
	t->merge_ended = !t->r->live || (t->before_wait && !t->before_wait(t->context));
	if (t->merge_ended)
		return;
	analysis_follow(t->a);
	take_gaps(t);
	if (t->objects)
		objects_refresh(t->objects);
}

static bool awaits_completion(const struct timeline *t)
{
	return t->first->open && t->waiting_bytes < MAX_WAITING_BYTES &&
	       !(t->r->live && t->at_horizon &&
		 t->first->item.time + MAX_LIVE_WAIT_NS < t->r->horizon);
}

static bool has_due_gap(const struct timeline *t)
{
	return t->at_horizon && t->next_gap < t->gaps.len &&
	       t->gaps.items[t->next_gap].end < t->r->horizon;
}

static void read_one(struct timeline *t)
{
	struct merged merged;
	struct waiting *w;

	if (t->at_horizon)
		follow(t);
	t->at_horizon = t->merge_ended || !merge_next(t->merge, &merged);
	if (t->at_horizon)
		return;
	w = merged.client ? hold_client(t, merged.client) : hold_record(t, &merged);
	if (!w)
		return;
	*(t->first ? &t->last->next : &t->first) = w;
	t->last = w;
	t->waiting_bytes += w->bytes;
}

static struct item *next_item(struct timeline *t)
{
	const struct gap *gap;

	free(t->given);
	t->given = NULL;
	while (!t->merge_ended && (t->first ? awaits_completion(t) : !has_due_gap(t)))
		read_one(t);
	gap = t->next_gap < t->gaps.len ? &t->gaps.items[t->next_gap] : NULL;
	if (gap && (!t->first || gap->end < t->first->item.time)) {
		t->next_gap++;
		t->gap_item = (struct item){
			.type = ITEM_GAP, .time = gap->end, .cpu = gap->cpu, .gap = gap
		};
		return &t->gap_item;
	}
	if (!t->first)
		return NULL;
	t->given = t->first;
	t->first = t->given->next;
	t->waiting_bytes -= t->given->bytes;
	if (t->given->open)
		close_fault(t, t->given->item.sample.tid, NULL);
	return &t->given->item;
}

const struct item *timeline_next(struct timeline *t)
{
	for (struct item *item; (item = next_item(t));) {
		bool wanted = !t->slices || slices_take(t->slices, item);

		if (t->objects)
			objects_take(t->objects, item);
		if (t->um)
			um_take(t->um, item);
		if (wanted && (t->gives_clients || !item->client))
			return item;
	}
	if (t->slices)
		slices_finish(t->slices, t->r->end_time);
	return NULL;
}
