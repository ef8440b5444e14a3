#include "report/group/group_by.h"

#include <pthread.h>

#include "base/units.h"
#include "read/timeline.h"

#define MAX_WORKERS 16

/*
 * Nearly every fault is followed at once by its completion, and is paired on the spot. The rest
 * are set aside and paired at the end. If they pass this size, the recording is read in time
 * order instead, which needs no such room.
 */
#define MAX_STRAY_BYTES (64 * MIB)

struct job {
	const struct analysis *analysis;
	const struct filter *filter;
	size_t count;
	unsigned int keys;	 /* a bit for each that some grouping has */
	bool is_damaged;	 /* so anything may be missing */
	unsigned int footprints; /* a bit for each grouping that has them */
	atomic_size_t next_chunk, stray_bytes;
};

struct stray {
	const struct chunk_ref *chunk;
	struct decoded decoded; /* owns the record */
	uint32_t tid;
};

struct worker {
	struct job *job;
	bool is_main;
	struct key_reader keys;
	struct grouping groupings[MAX_GROUPINGS];
	ARRAY(struct stray) strays;
	pthread_t thread;
};

static bool may_have_lost(const struct job *job, const struct program *program, uint32_t cpu)
{
	return job->is_damaged ||
	       filter_may_have_lost(job->filter, job->analysis->r, program,
				    job->keys >> KEY_CPU & 1 ? cpu : STREAM_NO_CPU);
}

static void add_to_group(struct group *g, const struct item *item)
{
	g->samples++;
	g->uncertain |= item->uncertain;
	g->period += item->sample.period;
	g->major += item->completion.major;
	g->populated_bytes += item->populated.bytes;
	g->populated_by[item->populated.source]++;
	if (item->sample.weight) {
		g->cycles += item->sample.weight;
		latencies_add(&g->weights, item->sample.weight);
	}
	if (item->completion.known) {
		g->latency_ns += item->completion.latency_ns;
		latencies_add(&g->latencies, item->completion.latency_ns);
	}
}

static void count_sample(struct worker *w, const struct item *item)
{
	const struct identity *who = &w->keys.resolver.who;
	const struct job *job = w->job;
	uint64_t all[KEY_COUNT];

	if ((item->type != ITEM_SAMPLE &&
	     (item->type != ITEM_SCHEDULING || !job->filter->events.len)) ||
	    !filter_takes_item(job->filter, item))
		return;
	resolver_enter(&w->keys.resolver, item);
	if (!filter_takes_thread(job->filter, who))
		return;
	for (unsigned int keys = job->keys; keys; keys &= keys - 1)
		all[__builtin_ctz(keys)] = key_value(&w->keys, __builtin_ctz(keys), item);
	for (struct grouping *g = w->groupings; g < w->groupings + job->count; g++) {
		const char *name = who->program ? who->program->name : who->comm;
		uint64_t values[KEY_COUNT];
		struct group *group;

		for (size_t i = 0; i < g->keys.len; i++) {
			values[i] = all[g->keys.items[i]];
			name = g->keys.items[i] == KEY_TID ? who->comm : name;
		}
		group = grouping_find_or_add(g, values);
		add_to_group(group, item);
		if (job->footprints >> (g - w->groupings) & 1) {
			if (!group->footprint)
				group->footprint = xcalloc(1, sizeof(*group->footprint));
			footprint_add(group->footprint, item,
				      recording_page_bytes(job->analysis->r));
		}
		group->lower_bound =
			group->lower_bound || may_have_lost(job, who->program, item->cpu);
		if (name && item->time >= group->name_time) {
			group->name = name;
			group->name_time = item->time;
		}
	}
}

static void set_aside(struct worker *w, const struct chunk_ref *chunk, const struct item *item)
{
	w->job->stray_bytes += sizeof(struct stray) + item->record->size;
	*array_push(&w->strays) = (struct stray){ chunk,
						  { xmemdup(item->record, item->record->size),
						    item->event, item->time },
						  item->sample.tid };
}

static void group_chunk(struct worker *w, const struct chunk_ref *chunk, struct decoder *decoder,
			record_word *held)
{
	struct recording *r = w->job->analysis->r;
	struct item item, fault = { 0 };
	struct decoded decoded;

	while (recording_next(r, decoder, &decoded)) {
		bool paired;

		if (decoded.record->type != PERF_RECORD_SAMPLE ||
		    !item_init(&item, r, chunk, &decoded))
			continue;
		paired = fault.record && item.type == ITEM_COMPLETION &&
			 item_complete(&fault, &item, r);
		if (paired)
			count_sample(w, &fault);
		else if (fault.record)
			set_aside(w, chunk, &fault);
		fault.record = NULL;
		if (item.awaits_completion) {
			decoded.record = memcpy(held, decoded.record, decoded.record->size);
			item_init(&fault, r, chunk, &decoded);
		} else if (item.type != ITEM_COMPLETION) {
			count_sample(w, &item);
		} else if (!paired) {
			set_aside(w, chunk, &item);
		}
	}
	if (fault.record)
		set_aside(w, chunk, &fault);
}

static void *work(void *arg)
{
	struct worker *w = arg;
	struct job *job = w->job;
	struct recording *r = job->analysis->r;
	struct decoder *decoder = decoder_new(r->layouts, r->meta.events.len);
	record_word *held = xcalloc(UINT16_MAX, 1);
	struct buffer scratch = { 0 };
	struct chunk_header header;

	for (size_t i;
	     job->stray_bytes <= MAX_STRAY_BYTES && (i = job->next_chunk++) < r->chunks.len;) {
		const struct chunk_ref *chunk = &r->chunks.items[i];

		if (w->is_main && i >= 32)
			progress("reading %s: %s", r->name, format_percent(i, r->chunks.len).text);
		if (chunk->kind == CHUNK_SAMPLES &&
		    filter_takes_time(job->filter,
				      chunk->min_time - MIN(chunk->min_time, COMPLETION_SLACK_NS),
				      chunk->max_time) &&
		    recording_load(r, chunk, decoder, &scratch, &header))
			group_chunk(w, chunk, decoder, held);
	}
	decoder_free(decoder);
	buffer_free(&scratch);
	free(held);
	return NULL;
}

static int compare_strays(const void *left, const void *right)
{
	const struct stray *a = left, *b = right;

	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	return a->decoded.time != b->decoded.time ? COMPARE(a->decoded.time, b->decoded.time)
						  : COMPARE(a->decoded.event, b->decoded.event);
}

static void pair_strays(struct worker *w)
{
	const struct recording *r = w->job->analysis->r;
	struct item fault, next;

	array_sort(&w->strays, compare_strays);
	for (size_t i = 0; i < w->strays.len; i++) {
		const struct stray *s = &w->strays.items[i];

		if (!item_init(&fault, r, s->chunk, &s->decoded))
			continue;
		if (i + 1 < w->strays.len && item_init(&next, r, s[1].chunk, &s[1].decoded) &&
		    next.type == ITEM_COMPLETION)
			item_complete(&fault, &next, r);
		count_sample(w, &fault);
	}
}

static void worker_init(struct worker *w, struct job *job, struct grouping *const *groupings)
{
	*w = (struct worker){ .job = job, .keys.resolver.analysis = job->analysis };
	for (size_t i = 0; i < job->count; i++)
		w->groupings[i].keys = groupings[i]->keys;
}

/* Adds what it found to @groupings, unless that is NULL. */
static void worker_finish(struct worker *w, struct grouping *const *groupings)
{
	for (size_t i = 0; i < w->job->count; i++) {
		if (groupings)
			grouping_merge(groupings[i], &w->groupings[i]);
		grouping_free(&w->groupings[i]);
	}
	array_for_each (stray, &w->strays)
		free((void *)stray->decoded.record);
	array_free(&w->strays);
	key_reader_free(&w->keys);
}

/* Returns false, having added nothing, if too many faults had to be set aside. */
static bool group_in_parallel(struct job *job, struct grouping *const *groupings)
{
	struct cpumask cpus = { 0 };
	struct worker *workers = xcalloc(MAX_WORKERS, sizeof(*workers));
	size_t started = 1;
	bool done;

	cpumask_get_affinity(&cpus);
	for (size_t i = 0; i < MAX_WORKERS; i++)
		worker_init(&workers[i], job, groupings);
	while (started < (size_t)MIN(cpumask_count(&cpus), MAX_WORKERS) &&
	       !pthread_create(&workers[started].thread, NULL, work, &workers[started]))
		started++;
	workers[0].is_main = true;
	work(&workers[0]);
	for (size_t i = 1; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		array_for_each (stray, &workers[i].strays)
			*array_push(&workers[0].strays) = *stray;
		workers[i].strays.len = 0;
	}
	done = job->stray_bytes <= MAX_STRAY_BYTES;
	if (done)
		pair_strays(&workers[0]);
	for (size_t i = 0; i < started; i++)
		worker_finish(&workers[i], done ? groupings : NULL);
	free(workers);
	return done;
}

static void group_in_order(struct job *job, struct grouping *const *groupings, unsigned int wants)
{
	const struct analysis *a = job->analysis;
	struct timeline *t = timeline_open(a, job->filter, wants);
	uint64_t seen = 0;
	struct worker w;

	worker_init(&w, job, groupings);
	for (const struct item *item; (item = timeline_next(t));) {
		recording_show_progress(a->r, ++seen, item->time);
		count_sample(&w, item);
	}
	for (size_t i = 0; i < job->count; i++) {
		array_for_each (group, &w.groupings[i].groups) {
			if ((*group)->footprint)
				footprint_settle((*group)->footprint);
		}
	}
	worker_finish(&w, groupings);
	timeline_close(t);
}

void group_by_recording(const struct analysis *a, const struct filter *filter,
			struct grouping *const *groupings, size_t count)
{
	struct job job = { .analysis = a,
			   .filter = filter,
			   .count = count,
			   .is_damaged = a->r->damaged_chunks > 0 };
	unsigned int wants = 0;

	for (size_t g = 0; g < count; g++) {
		job.footprints |= key_list_has_objects(&groupings[g]->keys) << g;
		for (size_t i = 0; i < groupings[g]->keys.len; i++)
			job.keys |= 1U << groupings[g]->keys.items[i];
	}
	if (job.footprints || (job.keys >> KEY_OBJECT_KIND & 1))
		wants |= WANT_OBJECTS;
	if (filter->markers.len ||
	    ((job.keys >> KEY_MARKER & 1) && recording_has(a->r, CLIENT_MARKER)))
		wants |= WANT_MARKERS;
	/* Populated bytes are differences between sizes in time order. */
	if (wants || a->r->meta.populated || !group_in_parallel(&job, groupings))
		group_in_order(&job, groupings, wants);
	progress_clear();
}
