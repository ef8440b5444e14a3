#include "report/samples/timeline.h"

#include "report/input/merge.h"
#include "report/model/resident.h"

/*
 * A fault cannot be given out until its completion is found, and everything after it must wait
 * too. Some faults never complete, so the wait is bounded; past that a fault has no latency.
 */
#define MAX_WAITING_BYTES (64 * MIB)

struct waiting {
	struct waiting *next;
	struct item item;
	bool open; /* a fault that may yet complete */
	record_word record[];
};

struct timeline {
	struct recording *r;
	struct merge *merge;
	struct resident *resident; /* NULL unless populated bytes were asked for */
	bool merge_ended;
	struct waiting *first, *last, *given;
	size_t waiting_bytes;
	struct map open_faults; /* by tid */
	ARRAY(struct gap) gaps; /* by their end */
	size_t next_gap;
	struct item gap_item;
};

struct timeline *timeline_open(struct recording *r, const struct model *model, uint64_t from,
			       uint64_t to)
{
	struct timeline *t = xcalloc(1, sizeof(*t));

	t->r = r;
	t->resident = r->meta.populated ? resident_new(r, model) : NULL;
	/* A resident size means something only against the one before it. */
	t->merge = merge_open(r, SIDEBAND_KINDS | KIND_BIT(CHUNK_SAMPLES), t->resident ? 0 : from,
			      MAX(to, to + COMPLETION_SLACK_NS));
	array_for_each (gap, &r->gaps)
		*array_push(&t->gaps) = *gap;
	array_sort(&t->gaps, gap_compare_ends);
	return t;
}

void timeline_close(struct timeline *t)
{
	for (struct waiting *w = t->first, *next; w; w = next) {
		next = w->next;
		free(w);
	}
	free(t->given);
	merge_close(t->merge);
	resident_free(t->resident);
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
		resident_settle(t->resident, &w->item);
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
		resident_take(t->resident, item);
	return item->type != ITEM_RESIDENT;
}

static void read_one(struct timeline *t)
{
	struct merged merged;
	struct waiting *w;
	size_t bytes;

	t->merge_ended = !merge_next(t->merge, &merged);
	if (t->merge_ended)
		return;
	bytes = sizeof(*w) + merged.decoded.record->size;
	w = xrealloc(NULL, 1, bytes);
	w->next = NULL;
	w->open = false;
	merged.decoded.record =
		memcpy(w->record, merged.decoded.record, merged.decoded.record->size);
	if (!item_init(&w->item, t->r, merged.chunk, &merged.decoded) || !take(t, w)) {
		free(w);
		return;
	}
	*(t->first ? &t->last->next : &t->first) = w;
	t->last = w;
	t->waiting_bytes += bytes;
}

const struct item *timeline_next(struct timeline *t)
{
	const struct gap *gap = t->next_gap < t->gaps.len ? &t->gaps.items[t->next_gap] : NULL;

	free(t->given);
	t->given = NULL;
	while (!t->merge_ended &&
	       (!t->first || (t->first->open && t->waiting_bytes < MAX_WAITING_BYTES)))
		read_one(t);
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
	t->waiting_bytes -= sizeof(*t->given) + t->given->item.record->size;
	if (t->given->open)
		close_fault(t, t->given->item.sample.tid, NULL);
	return &t->given->item;
}
