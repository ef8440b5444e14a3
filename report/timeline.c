#include "report/timeline.h"

#include "base/units.h"

/*
 * A fault cannot be given out until its completion is found, and everything after it must wait
 * too. Some faults never complete, so the wait is bounded; past that a fault has no latency.
 */
#define MAX_WAITING_BYTES (64 * MIB)

/* How far past the end of the asked range a completion is looked for. */
#define COMPLETION_SLACK_NS (10 * NS_PER_S)

struct waiting {
	struct waiting *next;
	struct item item;
	bool open; /* a fault that may yet complete */
	record_word record[];
};

struct timeline {
	struct recording *r;
	struct merge *merge;
	bool merge_ended, has_completions;
	struct waiting *first, *last, *given;
	size_t waiting_bytes;
	struct map open_faults; /* by tid */
	ARRAY(struct gap) gaps; /* by their end */
	size_t next_gap;
	struct item gap_item;
};

static int compare_ends(const void *a, const void *b)
{
	return COMPARE(((const struct gap *)a)->end, ((const struct gap *)b)->end);
}

struct timeline *timeline_open(struct recording *r, uint64_t from, uint64_t to)
{
	struct timeline *t = xcalloc(1, sizeof(*t));

	t->r = r;
	t->merge = merge_open(r, SIDEBAND_KINDS | KIND_BIT(CHUNK_SAMPLES), from,
			      MAX(to, to + COMPLETION_SLACK_NS));
	array_for_each (e, &r->meta.events)
		t->has_completions |= e->role == ROLE_COMPLETION;
	array_for_each (gap, &r->gaps)
		*array_push(&t->gaps) = *gap;
	array_sort(&t->gaps, compare_ends);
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
	map_free(&t->open_faults);
	array_free(&t->gaps);
	free(t);
}

/* Returns the thread's open fault, which from now on is no longer open. */
static struct waiting *close_fault(struct timeline *t, uint32_t tid)
{
	struct waiting *w = (struct waiting *)map_get(&t->open_faults, tid);

	if (w) {
		w->open = false;
		map_remove(&t->open_faults, tid);
	}
	return w;
}

static bool fold(struct timeline *t, const struct item *end)
{
	struct waiting *w = close_fault(t, end->sample.tid);

	/* Across a gap, the two may belong to different faults on the same address. */
	if (!w || w->item.sample.addr != end->sample.addr ||
	    recording_has_gap(t->r, w->item.cpu, w->item.time, end->time) ||
	    recording_has_gap(t->r, end->cpu, w->item.time, end->time))
		return false;
	w->item.completion = end->completion;
	w->item.completion.known = true;
	w->item.completion.latency_ns = end->time - w->item.time;
	return true;
}

/* Returns whether the item is to be given out. */
static bool take_sample(struct timeline *t, struct waiting *w)
{
	struct item *item = &w->item;
	const struct event *e = &t->r->meta.events.items[item->event];
	const struct sample_layout *layout = &t->r->layouts[item->event];

	if (!sample_parse(layout, item->record, &item->sample))
		return false;
	if (layout->cpu_at)
		item->cpu = item->sample.cpu;
	if (!layout->period_at && !e->attr.freq)
		item->sample.period = e->attr.sample_period;
	if (e->role == ROLE_COMPLETION) {
		item->type = ITEM_LONE_COMPLETION;
		item->completion = (struct completion){
			.major = event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS_MAJ),
			.page_bytes = item->sample.data_page_size,
			.phys_addr = item->sample.phys_addr,
		};
		return !fold(t, item);
	}
	item->type = ITEM_SAMPLE;
	if (t->has_completions && event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS)) {
		close_fault(t, item->sample.tid);
		w->open = true;
		map_put(&t->open_faults, item->sample.tid, (uintptr_t)w);
	}
	return true;
}

static bool classify(struct timeline *t, struct waiting *w)
{
	struct item *item = &w->item;

	if (item->record->type == PERF_RECORD_SAMPLE)
		return take_sample(t, w);
	item->type = sideband_parse(item->record, &item->sideband) ? ITEM_SIDEBAND : ITEM_OTHER;
	if (item->record->type == PERF_RECORD_EXIT)
		close_fault(t, item->sideband.tid);
	/* The ledger's gaps say the same as LOST records, and include the tails. */
	return item->record->type != PERF_RECORD_LOST;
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
	*w = (struct waiting){ .item = {
				       .time = merged.decoded.time,
				       .cpu = merged.chunk->stream,
				       .event = merged.decoded.event,
				       .record = (const void *)w->record,
				       .from_proc = merged.chunk->kind == CHUNK_SNAPSHOT,
			       } };
	memcpy(w->record, merged.decoded.record, merged.decoded.record->size);
	if (!classify(t, w)) {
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
		close_fault(t, t->given->item.sample.tid);
	return &t->given->item;
}
